/* keeper.h - the agent's parent, which cleans the host however the agent ends */
#pragma once

#include "agent/scratch.h"

/* Forks. Returns only in the child, which becomes the agent, or on failure. The parent waits
 * for it, kills what it left, removes the folders, and exits with its status.
 */
int keeper_fork(struct scratch *scratch, struct error *err);
