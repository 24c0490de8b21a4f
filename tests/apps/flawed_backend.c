/* flawed_backend.c - a backend with the one flaw that the build names
 *
 * "oldest" has no flaw but its age: its table ends at `kill`, and what follows must not be read.
 */
#include <pmlaunch/backend.h>

#include <stdlib.h>

static void *create(const struct pmlaunch_core *core, const struct pmlaunch_request *request)
{
    return (void *)core;
}

static void destroy(void *self)
{
}

static void *spawn(void *self, const struct pmlaunch_spawn *request)
{
#ifndef FLAW_MUTE
    const struct pmlaunch_core *core = self;

    core->fail(core, "asked to spawn on %s", request->hosts[0]->name);
#endif
    return NULL;
}

static void kill_agents(void *handle, const char *host)
{
}

#ifdef FLAW_CALL
#define wait_for_agent NULL
#else
static bool wait_for_agent(void *handle, struct pmlaunch_end *end)
{
    return false;
}
#endif

#ifdef FLAW_SYMBOL
#define TABLE some_other_symbol
#else
#define TABLE pmlaunch_backend
#endif

#ifdef FLAW_OLDEST
static void beyond_the_table(void *self)
{
    abort();
}
#endif

PMLAUNCH_EXPORT const struct pmlaunch_backend TABLE = {
#if defined FLAW_SHORT
    .size = offsetof(struct pmlaunch_backend, wait),
#elif defined FLAW_OLDEST
    .size = offsetof(struct pmlaunch_backend, detect),
    .hosts = beyond_the_table,
#else
    .size = sizeof(struct pmlaunch_backend),
#endif
#ifdef FLAW_ABI
    .abi = 999,
#else
    .abi = PMLAUNCH_ABI,
#endif
    .name = NAME,
    .create = create,
    .destroy = destroy,
    .spawn = spawn,
    .wait = wait_for_agent,
    .kill = kill_agents,
};
