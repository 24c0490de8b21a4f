/* policy.h - the ssh backend's settings, and what this machine offers it */
#pragma once

#include "config.h"

#include <pmlaunch/backend.h>

enum client {
    CLIENT_AUTO,
    CLIENT_LIBSSH,
    CLIENT_OPENSSH
};

enum host_keys {
    KEYS_AS_CONFIGURED,
    KEYS_STRICT,
    KEYS_ACCEPT_NEW
};

struct policy {
    unsigned client, host_keys;
    unsigned parallel;
    unsigned timeout; /* in seconds; 0 if not set */
    char *identity;   /* or NULL */
    char *user, *home;
    char *libssh_program;
    const char *ssh_program;
    const char *const *ssh_args;
    bool has_own_command; /* which may read another configuration */
    struct words env;
    struct ssh_config *config;
};

extern const char *const policy_keys[];

/* Returns false once it has failed the launch. Clear the policy in either case. */
bool policy_read(struct policy *policy, const struct pmlaunch_core *core,
                 const struct pmlaunch_request *request);
void policy_clear(struct policy *policy);

/* A positive time with an optional s, m or h, rounded up to seconds. 0 if it is none. */
unsigned policy_seconds(const char *text);
