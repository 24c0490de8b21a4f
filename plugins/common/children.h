/* children.h - the spawn, wait and kill of a backend that runs one command for each host
 *
 * The command's standard input and output are the link.
 */
#pragma once

#include "words.h"

#include <pmlaunch/backend.h>

struct brood;

/* A backend's `self` starts with this. */
struct children {
    const struct pmlaunch_core *core;

    /* Optional: the words that go before the agent's command. */
    void (*prefix)(const struct children *children, const struct pmlaunch_host *host,
                   struct words *argv);
    int kill_signal, orphan_signal;
    struct brood *broods;
};

void *children_spawn(void *self, const struct pmlaunch_spawn *spawn);
bool children_wait(void *handle, struct pmlaunch_end *end);
void children_kill(void *handle, const char *host);
void children_clear(struct children *children);
