/* environment.c - the layers of a rank's environment */
#include "agent/environment.h"

#include "base/env.h"
#include "base/envkind.h"

#include <string.h>

static bool is_schedulers_doing(const struct job_share *share, const char *entry)
{
    if (!share->scheduled)
        return false;

    const char *exported = env_get(share->exported_env, entry);
    return !exported || strcmp(exported, strchr(entry, '=') + 1) != 0;
}

static bool reaches_ranks(const struct job_share *share, const char *own_entry)
{
    switch (envkind_of(own_entry)) {
    case ENVKIND_ACCOUNT:
        return true;
    case ENVKIND_SESSION:
        return share->inherit || is_schedulers_doing(share, own_entry);
    case ENVKIND_ORDINARY:
        return is_schedulers_doing(share, own_entry);
    case ENVKIND_TASK:
    case ENVKIND_SHAPE:
        break;
    }
    return false;
}

void environment_inherit(struct strv *env, const struct job_share *share, const char *const *own)
{
    strv_add_all(env, share->caller_env);
    for (const char *const *entry = share->exported_env; *entry; entry++)
        if (!env_get(own, *entry)) /* the scheduler removed it */
            env_unset(env, *entry);
    for (const char *const *entry = own; *entry; entry++)
        if (strchr(*entry, '=') && reaches_ranks(share, *entry))
            env_put(env, *entry);
    env_putf(env, "PWD=%s", share->directory);
}

void environment_finish(struct strv *env, const struct job_share *share)
{
    env_put_all(env, share->user_env);
    env_putf(env, "PWD=%s", share->directory);
    env_putf(env, "PMLAUNCH_SIZE=%u", share_size(share));
    env_putf(env, "PMLAUNCH_LOCAL_SIZE=%u", share_local_size(share));
    env_putf(env, "PMLAUNCH_HOST=%s", share->hosts[share->host_index]);
    env_putf(env, "PMLAUNCH_HOST_INDEX=%u", share->host_index);
    env_putf(env, "PMLAUNCH_HOST_COUNT=%u", share->host_ranks.count);
    env_putf(env, "PMLAUNCH_JOB_ID=%s", share->id);
    env_putf(env, "PMLAUNCH_ATTEMPT=%u", share->attempt);
    env_putf(env, "PMLAUNCH_NIC=%s", share->nic);
    env_putf(env, "PMLAUNCH_ADDRESS=%s", share->address);
}
