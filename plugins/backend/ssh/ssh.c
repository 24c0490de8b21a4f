/* ssh.c - the backend that logs in to each host, with libssh or the ssh command */
#include "login.h"

#include <stdlib.h>

/* Weaker than an allocation's claim, and than the local backend's to this machine. */
static int ssh_detect(const struct pmlaunch_request *request)
{
    return request->host_count ? 5 : 0;
}

static void ssh_destroy(void *self)
{
    logins_clear(self);
    free(self);
}

/* The signal ends a client, and lets this machine's own agent clean up. */
static void *ssh_create(const struct pmlaunch_core *core, const struct pmlaunch_request *request)
{
    if (!request->host_count) {
        core->fail(core, "the ssh backend needs hosts: pass -H or --hostfile");
        return NULL;
    }
    struct logins *logins = must(calloc(1, sizeof(*logins)));

    logins->children = (struct children){
        .core = core, .adopt = logins_adopt, .kill_signal = PMLAUNCH_AGENT_KILL_SIGNAL};
    STAILQ_INIT(&logins->queue);
    if (policy_read(&logins->policy, core, request))
        return logins;
    ssh_destroy(logins);
    return NULL;
}

PMLAUNCH_EXPORT const struct pmlaunch_backend pmlaunch_backend = {
    .size = sizeof(struct pmlaunch_backend),
    .abi = PMLAUNCH_ABI,
    .name = "ssh",
    .version = PMLAUNCH_VERSION,
    .settings = policy_keys,
    .create = ssh_create,
    .destroy = ssh_destroy,
    .spawn = children_spawn,
    .wait = children_wait,
    .kill = children_kill,
    .detect = ssh_detect,
    .bare_hosts = true,
};
