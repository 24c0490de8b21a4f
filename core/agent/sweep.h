/* sweep.h - kill what is left below this process
 *
 * In a subreaper every orphaned descendant becomes a child. Only children are ever signalled,
 * and the id of a child that we have not reaped cannot belong to anyone else.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Send KILL to every child. While that returns true, reap them and call it again: their own
 * children will have taken their place.
 */
bool sweep_children(void);

/* Whether a child of ours is in this process group, which keeps its id from being reused. */
bool sweep_group_is_alive(pid_t group);
