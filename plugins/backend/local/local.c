/* local.c - the backend that runs agents on this machine
 *
 * Each host of the request gets an agent of its own, whatever its name. So
 * `--backend local -H a,b` acts out a job of two hosts.
 */
#include "children.h"

#include <stdlib.h>

static int local_detect(const struct pmlaunch_request *request)
{
    for (size_t i = 0; i < request->host_count; i++)
        if (!request->hosts[i]->is_this_machine)
            return 0;
    return 10;
}

static void *local_create(const struct pmlaunch_core *core, const struct pmlaunch_request *request)
{
    if (request->args[0]) {
        core->fail(core, "the local backend takes no --backend-arg; did you mean to add "
                         "--backend slurm?");
        return NULL;
    }
    for (size_t i = 0; i < request->host_count; i++) {
        if (request->hosts[i]->user) {
            core->fail(core, "the local backend cannot log in as %s", request->hosts[i]->user);
            return NULL;
        }
    }
    struct children *children = must(malloc(sizeof(*children)));
    *children = (struct children){.core = core, .kill_signal = PMLAUNCH_AGENT_KILL_SIGNAL};
    return children;
}

static void local_destroy(void *self)
{
    children_clear(self);
    free(self);
}

PMLAUNCH_EXPORT const struct pmlaunch_backend pmlaunch_backend = {
    .size = sizeof(struct pmlaunch_backend),
    .abi = PMLAUNCH_ABI,
    .name = "local",
    .version = PMLAUNCH_VERSION,
    .create = local_create,
    .destroy = local_destroy,
    .spawn = children_spawn,
    .wait = children_wait,
    .kill = children_kill,
    .detect = local_detect,
};
