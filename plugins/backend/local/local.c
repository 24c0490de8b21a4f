/* local.c - the backend that runs agents on this machine
 *
 * Each host of the request gets an agent of its own, whatever its name. So
 * `--backend local -H a,b` acts out a job of two hosts.
 */
#include <pmlaunch/backend.h>

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

struct agent {
    const struct pmlaunch_core *core;
    char *host;
    struct pmlaunch_command *command; /* NULL once it has ended */
    char *reason;
    bool reported;
};

struct batch {
    struct batch *next;
    size_t count;
    struct agent agents[];
};

struct local {
    const struct pmlaunch_core *core;
    struct batch *batches;
};

static bool is_this_machine(const struct pmlaunch_host *host)
{
    char own[HOST_NAME_MAX + 1] = "";

    gethostname(own, HOST_NAME_MAX);

    size_t short_length = strcspn(own, ".");
    return !host->user
           && (strcmp(host->name, "localhost") == 0 || strcmp(host->name, "127.0.0.1") == 0
               || strcasecmp(host->name, own) == 0
               || (strlen(host->name) == short_length
                   && strncasecmp(host->name, own, short_length) == 0));
}

static int local_detect(const struct pmlaunch_request *request)
{
    for (size_t i = 0; i < request->host_count; i++)
        if (!is_this_machine(request->hosts[i]))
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
    struct local *local = calloc(1, sizeof(*local));
    if (local)
        local->core = core;
    return local;
}

static void local_destroy(void *self)
{
    struct local *local = self;

    for (struct batch *batch = local->batches, *next; batch; batch = next) {
        next = batch->next;
        for (size_t i = 0; i < batch->count; i++) {
            free(batch->agents[i].host);
            free(batch->agents[i].reason);
        }
        free(batch);
    }
    free(local);
}

static bool agent_spoke(void *arg, int fd, const char *line)
{
    const struct agent *agent = arg;

    agent->core->log(agent->core, PMLAUNCH_DETAIL, "the agent on %s says: %s", agent->host, line);
    return false;
}

static void agent_exited(void *arg, int wait_status, const char *summary)
{
    struct agent *agent = arg;

    agent->command = NULL;
    agent->reason = strdup(summary);
    agent->core->wake(agent->core);
}

static int start_agent(struct agent *agent, const char *const *argv)
{
    const struct pmlaunch_core *core = agent->core;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return errno;
    agent->command = core->run(core, &(struct pmlaunch_run){.size = sizeof(struct pmlaunch_run),
                                                            .argv = argv,
                                                            .stdio_fd = pair[1],
                                                            .line = agent_spoke,
                                                            .exited = agent_exited,
                                                            .arg = agent});
    int failure = agent->command ? 0 : errno;
    close(pair[1]);
    if (failure)
        close(pair[0]);
    else
        core->link(core, agent->host, pair[0]);
    return failure;
}

static void *local_spawn(void *self, const struct pmlaunch_spawn *spawn)
{
    struct local *local = self;
    const struct pmlaunch_core *core = local->core;
    struct batch *batch = calloc(1, sizeof(*batch) + spawn->host_count * sizeof(struct agent));

    if (!batch)
        return NULL;
    batch->next = local->batches;
    local->batches = batch;
    for (size_t i = 0; i < spawn->host_count; i++) {
        struct agent *agent = &batch->agents[batch->count++];
        *agent = (struct agent){.core = core, .host = strdup(spawn->hosts[i]->name)};

        int failure = agent->host ? start_agent(agent, spawn->argv) : ENOMEM;
        if (failure) {
            core->fail(core, "cannot start the agent on %s: %s: %s", spawn->hosts[i]->name,
                       spawn->argv[0], strerror(failure));
            return NULL;
        }
    }
    return batch;
}

static bool local_wait(void *handle, struct pmlaunch_end *end)
{
    struct batch *batch = handle;

    for (size_t i = 0; i < batch->count; i++) {
        struct agent *agent = &batch->agents[i];
        if (!agent->command && !agent->reported) {
            agent->reported = true;
            end->host = agent->host;
            end->reason = agent->reason;
            return true;
        }
    }
    return false;
}

static void local_kill(void *handle, const char *host)
{
    const struct batch *batch = handle;

    for (size_t i = 0; i < batch->count; i++) {
        const struct agent *agent = &batch->agents[i];
        if (agent->command && (!host || strcmp(host, agent->host) == 0))
            agent->core->send_signal(agent->command, PMLAUNCH_AGENT_KILL_SIGNAL);
    }
}

PMLAUNCH_EXPORT const struct pmlaunch_backend pmlaunch_backend = {
    .size = sizeof(struct pmlaunch_backend),
    .abi = PMLAUNCH_ABI,
    .name = "local",
    .create = local_create,
    .destroy = local_destroy,
    .spawn = local_spawn,
    .wait = local_wait,
    .kill = local_kill,
    .detect = local_detect,
};
