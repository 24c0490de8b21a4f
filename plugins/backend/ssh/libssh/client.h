/* client.h - what the parts of pmlaunch-libssh share
 *
 * The program serves one host, so its parts block, and end it when they fail.
 */
#pragma once

#include "words.h"

#include <libssh/libssh.h>

struct client {
    const char *const *arguments; /* NAME=VALUE, as route.c writes them */
    const char *host, *port;
    unsigned timeout;
    ssh_session session;
    double deadline; /* 0 for none */
};

/* The first value of this name, or NULL. */
const char *client_get(const struct client *client, const char *name);

/* The next value of this name. `*position` starts at 0. */
const char *client_next(const struct client *client, const char *name, size_t *position);

/* Exit as the ssh command does. trouble.c goes by the phrases. */
__attribute__((format(printf, 1, 2), noreturn)) void client_fail(const char *pattern, ...);

/* The same, for a call of libssh that failed. */
__attribute__((noreturn)) void client_fail_call(const struct client *client);

/* Waits until a call that returned "again" is worth repeating. */
void client_wait(const struct client *client);

void client_acknowledge_at_once(const struct client *client);
double client_now(void);
