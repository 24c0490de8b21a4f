/* client.c - what the parts of pmlaunch-libssh share */
#include "client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TICK_MS 100

const char *client_next(const struct client *client, const char *name, size_t *position)
{
    while (client->arguments[*position]) {
        const char *argument = client->arguments[(*position)++];
        if (starts_with(argument, name) && argument[strlen(name)] == '=')
            return argument + strlen(name) + 1;
    }
    return NULL;
}

const char *client_get(const struct client *client, const char *name)
{
    return client_next(client, name, &(size_t){0});
}

/* The line may follow one of the login shell's that has no end. */
void client_fail(const char *pattern, ...)
{
    va_list args;

    va_start(args, pattern);
    fputc('\n', stderr);
    vfprintf(stderr, pattern, args);
    fputc('\n', stderr);
    va_end(args);
    _exit(255);
}

void client_fail_call(const struct client *client)
{
    const char *why = ssh_get_error(client->session);

    if (strcasestr(why, "socket") || !*why)
        client_fail("Connection closed by %s port %s", client->host, client->port);
    client_fail("%s", why);
}

double client_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Without a terminal sshd leaves Nagle's algorithm on, and so would wait 40 ms for each delayed
 * acknowledgement. The kernel keeps forgetting this option.
 */
void client_acknowledge_at_once(const struct client *client)
{
    setsockopt(ssh_get_fd(client->session), IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
}

void client_wait(const struct client *client)
{
    bool has_output = ssh_get_poll_flags(client->session) & SSH_WRITE_PENDING;
    struct pollfd watched = {ssh_get_fd(client->session), has_output ? POLLIN | POLLOUT : POLLIN,
                             0};

    if (ssh_get_status(client->session) & (SSH_CLOSED | SSH_CLOSED_ERROR))
        client_fail_call(client);
    if (client->deadline > 0 && client_now() > client->deadline)
        client_fail("Connection to %s port %s timed out", client->host, client->port);
    client_acknowledge_at_once(client);
    poll(&watched, 1, TICK_MS);
}
