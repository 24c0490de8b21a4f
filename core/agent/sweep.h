/* sweep.h - kill what is left below this process
 *
 * In a subreaper every orphaned descendant becomes a child. Only children and their sessions are
 * ever signalled, and the id of a child that we have not reaped cannot belong to anyone else.
 */
#pragma once

#include "base/loop.h"

/* Send KILL to every child. While that returns true, reap them and call it again: their own
 * children will have taken their place.
 */
bool sweep_children(void);

/* Signal every process group in those of the sessions that hold a child of ours, which keeps
 * their ids from being reused. Returns whether there is any. Signal 0 only looks. Sorts the list.
 */
bool sweep_sessions(pid_t *sessions, size_t count, int number);

/* From now on sweep_children passes over the children that there are now. */
void sweep_spare_children(struct loop *loop);
void sweep_spare_none(void);
