/* starter.c - turn a prepared job into processes, one rank at a time */
#include "agent/starter.h"

#include "agent/cpus.h"
#include "agent/epilog.h"
#include "agent/program.h"
#include "base/env.h"
#include "base/files.h"
#include "base/spawn.h"
#include "wireup/steer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Two pipes and a PMI-1 socket, and three more sockets if it becomes a PMIx client. */
#define DESCRIPTORS_PER_RANK 6
#define SPARE_DESCRIPTORS 64

struct starter {
    const struct wireup_context *context;
    char *path;
    struct strv argv, shared_env;
    struct spawn_limit limits[COUNT_OF(share_limits) + 1];
};

static struct spawn_limit limit_up_to(int resource, uint64_t wanted)
{
    struct spawn_limit limit = {.resource = resource};

    getrlimit(resource, &limit.value);
    limit.value.rlim_cur = wanted < limit.value.rlim_max ? wanted : limit.value.rlim_max;
    return limit;
}

static int check_descriptor_limit(uint32_t ranks, struct error *err)
{
    rlim_t needed = (rlim_t)ranks * DESCRIPTORS_PER_RANK + SPARE_DESCRIPTORS;
    rlim_t allowed = limit_up_to(RLIMIT_NOFILE, needed).value.rlim_cur;

    if (allowed < needed)
        return error_set(err,
                         "%u ranks need %lu open files, but the hard limit is %lu; "
                         "raise it (ulimit -Hn) or use more hosts",
                         ranks, (unsigned long)needed, (unsigned long)allowed);
    return 0;
}

struct starter *starter_create(const struct wireup_context *context, struct strv *env,
                               struct error *err)
{
    const struct job_share *share = context->share;

    if (check_descriptor_limit(context->local_size, err) < 0)
        return NULL;

    char *path = program_find(share, strv_array(env), err);
    if (!path)
        return NULL;

    steer_libraries(context, path, env);

    struct starter *starter = xcalloc(1, sizeof(*starter));
    *starter = (struct starter){.context = context, .path = path, .shared_env = *env};
    *env = (struct strv){0};
    if (share->use_shell)
        strv_add_all(&starter->argv, (const char *[]){path, "-c", "--", NULL});
    strv_add_all(&starter->argv, share->argv);
    for (size_t i = 0; i < COUNT_OF(share_limits); i++)
        starter->limits[i] = limit_up_to(share_limits[i], share->limits[i]);
    starter->limits[COUNT_OF(share_limits)] = limit_up_to(RLIMIT_MEMLOCK, RLIM_INFINITY);
    return starter;
}

void starter_destroy(struct starter *starter)
{
    if (!starter)
        return;
    free(starter->path);
    strv_clear(&starter->argv);
    strv_clear(&starter->shared_env);
    free(starter);
}

const char *const *starter_env(const struct starter *starter)
{
    return strv_array(&starter->shared_env);
}

/* Borrows every entry. Each rank has the same names, so the first one's clear the way. */
static const char **join_env(struct starter *starter, uint32_t local, const struct strv *own)
{
    struct strv *shared = &starter->shared_env;

    for (size_t i = 0; local == 0 && i < own->count; i++)
        env_unset(shared, own->items[i]);

    const char **env = xcalloc(shared->count + own->count + 1, sizeof(*env));
    memcpy(env, strv_array(shared), shared->count * sizeof(*env));
    memcpy(env + shared->count, strv_array(own), own->count * sizeof(*env));
    return env;
}

static pid_t execute(struct starter *starter, uint32_t local, struct spawn spawn,
                     const struct strv *own_env, struct error *err)
{
    const struct job_share *share = starter->context->share;
    const mode_t mask = share->umask;
    cpu_set_t *cpus = share->cpus[0] ? cpus_parse(share->cpus[local], &spawn.cpus_size) : NULL;

    if (share->cpus[0] && !cpus)
        return error_set(err, "cannot bind a rank to the CPUs '%s'", share->cpus[local]);

    const char **env = join_env(starter, local, own_env);
    spawn.path = starter->path;
    spawn.argv = strv_array(&starter->argv);
    spawn.env = env;
    spawn.directory = share->directory;
    spawn.ignored = share->role == ROLE_EPILOG ? EPILOG_IGNORES : share->ignored_signals;
    spawn.orphan_signal = SIGKILL; /* in case the keeper is killed with us */
    spawn.traceable = true;
    spawn.cpus = cpus;
    spawn.umask = &mask;
    spawn.limits = starter->limits;
    spawn.limit_count = COUNT_OF(starter->limits);

    pid_t pid = spawn_process(&spawn);
    if (pid < 0)
        program_explain(starter->argv.items[0], errno, err);
    free(env);
    CPU_FREE(cpus);
    return pid;
}

pid_t starter_start(struct starter *starter, uint32_t local, struct wireup *wireup,
                    struct capture *capture, struct feed *feed, struct error *err)
{
    uint32_t rank = starter->context->first_rank + local;
    struct strv own_env = {0};
    pid_t pid = -1;

    env_putf(&own_env, "PMLAUNCH_RANK=%u", rank);
    env_putf(&own_env, "PMLAUNCH_LOCAL_RANK=%u", local);

    struct spawn spawn = {.extra_fd = wireup_open_rank(wireup, local, &own_env, err),
                          .extra_fd_as = WIREUP_FD};
    spawn.stdio[0] = feed_open(feed, local);
    spawn.stdio[1] = capture_open(capture, rank, STREAM_OUT);
    spawn.stdio[2] = capture_open(capture, rank, STREAM_ERR);

    if (spawn.extra_fd < 0)
        (void)error_prefix(err, "cannot start rank %u", rank);
    else if (spawn.stdio[0] < 0 || spawn.stdio[1] < 0 || spawn.stdio[2] < 0)
        (void)error_set(err, "cannot start rank %u: %s", rank, strerror(errno));
    else
        pid = execute(starter, local, spawn, &own_env, err);

    for (size_t i = 0; i < COUNT_OF(spawn.stdio); i++)
        fd_close(&spawn.stdio[i]);
    fd_close(&spawn.extra_fd);
    strv_clear(&own_env);
    return pid;
}
