/* login.h - log in to hosts, a bounded number at a time, and try again where that may help */
#pragma once

#include "children.h"
#include "policy.h"

#include <sys/queue.h>

struct login;

struct logins {
    struct children children; /* first, so that a child leads here */
    struct policy policy;
    struct login *all;
    STAILQ_HEAD(, login) queue;
    unsigned under_way;
    unsigned successes;
};

/* The `adopt` of `children`. It leaves this machine's own agent to be run directly. */
bool logins_adopt(struct child *child, const struct pmlaunch_host *host, const char *const *argv);
void logins_clear(struct logins *logins);
