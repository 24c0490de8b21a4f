/* route.h - the commands that log in to one host, and which of them may be used */
#pragma once

#include "policy.h"

/* Each command carries the remote command's standard streams. */
struct route {
    struct words libssh;  /* empty if libssh must not be used */
    struct words openssh; /* empty if the ssh command must not be used */
    char *objection;      /* to libssh, from the configuration; or NULL */
    bool may_be_proxied;
    unsigned timeout;
};

void route_plan(struct route *route, const struct policy *policy, const struct pmlaunch_host *host,
                const char *remote_command);
void route_clear(struct route *route);
