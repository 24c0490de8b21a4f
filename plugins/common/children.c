/* children.c - the spawn, wait and kill of a backend that runs one command for each host */
#include "children.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct child {
    const struct children *owner;
    char *host;
    struct pmlaunch_command *command; /* NULL once it has ended */
    char *reason;
    bool reported;
};

struct brood {
    struct brood *next;
    size_t count;
    struct child members[];
};

static bool child_spoke(void *arg, int fd, const char *line)
{
    const struct child *child = arg;
    const struct pmlaunch_core *core = child->owner->core;

    core->log(core, PMLAUNCH_DETAIL, "%s says: %s", child->host, line);
    return false;
}

static void child_exited(void *arg, int wait_status, const char *summary)
{
    struct child *child = arg;

    child->command = NULL;
    child->reason = must(strdup(summary));
    child->owner->core->wake(child->owner->core);
}

/* Returns 0, or an errno. */
static int start(struct child *child, const char *const *argv)
{
    const struct pmlaunch_core *core = child->owner->core;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return errno;
    child->command =
        core->run(core, &(struct pmlaunch_run){.size = sizeof(struct pmlaunch_run),
                                               .argv = argv,
                                               .stdio_fd = pair[1],
                                               .orphan_signal = child->owner->orphan_signal,
                                               .line = child_spoke,
                                               .exited = child_exited,
                                               .arg = child});
    int failure = child->command ? 0 : errno;
    close(pair[1]);
    if (failure)
        close(pair[0]);
    else
        core->link(core, child->host, pair[0]);
    return failure;
}

void *children_spawn(void *self, const struct pmlaunch_spawn *spawn)
{
    struct children *children = self;
    struct brood *brood =
        must(calloc(1, sizeof(*brood) + spawn->host_count * sizeof(struct child)));

    *brood = (struct brood){.next = children->broods, .count = spawn->host_count};
    children->broods = brood;
    for (size_t i = 0; i < spawn->host_count; i++) {
        struct child *child = &brood->members[i];
        struct words argv = {0};

        *child = (struct child){.owner = children, .host = must(strdup(spawn->hosts[i]->name))};
        if (children->prefix)
            children->prefix(children, spawn->hosts[i], &argv);
        words_add_all(&argv, spawn->argv);

        int failure = start(child, words_array(&argv));
        if (failure) {
            child->reason = format("%s: %s", words_array(&argv)[0], strerror(failure));
            children->core->wake(children->core);
        }
        words_clear(&argv);
    }
    return brood;
}

bool children_wait(void *handle, struct pmlaunch_end *end)
{
    struct brood *brood = handle;

    for (size_t i = 0; i < brood->count; i++) {
        struct child *child = &brood->members[i];
        if (!child->command && !child->reported) {
            child->reported = true;
            end->host = child->host;
            end->reason = child->reason;
            return true;
        }
    }
    return false;
}

void children_kill(void *handle, const char *host)
{
    const struct brood *brood = handle;

    for (size_t i = 0; i < brood->count; i++) {
        const struct child *child = &brood->members[i];
        if (child->command && (!host || strcmp(host, child->host) == 0))
            child->owner->core->send_signal(child->command, child->owner->kill_signal);
    }
}

void children_clear(struct children *children)
{
    for (struct brood *brood = children->broods, *next; brood; brood = next) {
        next = brood->next;
        for (size_t i = 0; i < brood->count; i++) {
            free(brood->members[i].host);
            free(brood->members[i].reason);
        }
        free(brood);
    }
    children->broods = NULL;
}
