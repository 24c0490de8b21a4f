/* relay.c - run a command on the host, and carry its standard streams
 *
 * Output is queued, so that we still answer the server's keep-alives while pmlaunch is suspended.
 * The link's own credit keeps that queue short.
 * Input is read only while the server has room for it.
 */
#include "relay.h"

#include <errno.h>
#include <libssh/callbacks.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define PIECE_SIZE (64 << 10)
#define MAX_QUEUED ((size_t)64 << 20)
#define UNKNOWN (-1)
#define SIGNALLED 129

struct relay {
    ssh_channel channel;
    bool input_is_ready, input_has_ended;
    bool is_watched[2]; /* by descriptor */
    int status;
    char *queue;
    size_t queued;
};

/* What nobody reads any more is dropped. */
static void pass_output(struct relay *relay, bool wait)
{
    size_t done = 0;

    while (done < relay->queued) {
        ssize_t sent =
            send(STDOUT_FILENO, relay->queue + done, relay->queued - done, wait ? 0 : MSG_DONTWAIT);
        if (sent < 0 && errno == EAGAIN)
            break;
        done = sent < 0 && errno != EINTR ? relay->queued : done + (size_t)MAX(sent, 0);
    }
    relay->queued -= done;
    if (done)
        memmove(relay->queue, relay->queue + done, relay->queued);
}

static int on_data(ssh_session session, ssh_channel channel, void *data, uint32_t size,
                   int is_stderr, void *arg)
{
    struct relay *relay = arg;

    if (is_stderr) {
        fwrite(data, 1, size, stderr);
    } else if (size) {
        relay->queue = must(realloc(relay->queue, relay->queued + size));
        memcpy(relay->queue + relay->queued, data, size);
        relay->queued += size;
        pass_output(relay, relay->queued > MAX_QUEUED);
    }
    return (int)size;
}

static void on_exit_status(ssh_session session, ssh_channel channel, int status, void *arg)
{
    ((struct relay *)arg)->status = status;
}

static void on_exit_signal(ssh_session session, ssh_channel channel, const char *name, int core,
                           const char *message, const char *language, void *arg)
{
    fprintf(stderr, "\nthe command was killed by SIG%s\n", name);
    ((struct relay *)arg)->status = SIGNALLED;
}

static int on_ready(socket_t fd, int events, void *arg)
{
    ((struct relay *)arg)->input_is_ready |= fd == STDIN_FILENO;
    return 0;
}

static void pass_input(const struct client *client, struct relay *relay)
{
    char piece[PIECE_SIZE];
    ssize_t size =
        read(STDIN_FILENO, piece, MIN(sizeof(piece), ssh_channel_window_size(relay->channel)));

    if (size < 0 && errno == EINTR)
        return;
    relay->input_has_ended = size <= 0;
    if (size <= 0)
        ssh_channel_send_eof(relay->channel);
    else if (ssh_channel_write(relay->channel, piece, (uint32_t)size) != size
             && ssh_channel_is_open(relay->channel))
        client_fail_call(client);
}

static bool is_over(const struct relay *relay)
{
    return ssh_channel_is_closed(relay->channel)
           || (relay->status != UNKNOWN
               && (relay->input_has_ended || ssh_channel_is_eof(relay->channel)));
}

static void watch(ssh_event event, struct relay *relay, int fd, bool is_wanted)
{
    if (is_wanted && !relay->is_watched[fd])
        ssh_event_add_fd(event, fd, fd == STDIN_FILENO ? POLLIN : POLLOUT, on_ready, relay);
    if (!is_wanted && relay->is_watched[fd])
        ssh_event_remove_fd(event, fd);
    relay->is_watched[fd] = is_wanted;
}

static void carry(const struct client *client, struct relay *relay)
{
    ssh_event event = must(ssh_event_new());

    ssh_set_blocking(client->session, 1);
    ssh_event_add_session(event, client->session);
    while (!is_over(relay) && ssh_is_connected(client->session)) {
        watch(event, relay, STDIN_FILENO,
              !relay->input_has_ended && ssh_channel_window_size(relay->channel));
        watch(event, relay, STDOUT_FILENO, relay->queued);
        relay->input_is_ready = false;
        client_acknowledge_at_once(client);
        ssh_event_dopoll(event, -1);
        pass_output(relay, false);
        if (relay->input_is_ready && ssh_is_connected(client->session))
            pass_input(client, relay);
    }
    watch(event, relay, STDIN_FILENO, false);
    watch(event, relay, STDOUT_FILENO, false);
    ssh_event_remove_session(event, client->session);
    ssh_event_free(event);
}

int relay(const struct client *client, const char *command)
{
    struct relay relay = {.channel = ssh_channel_new(client->session), .status = UNKNOWN};
    struct ssh_channel_callbacks_struct callbacks = {
        .userdata = &relay,
        .channel_data_function = on_data,
        .channel_exit_status_function = on_exit_status,
        .channel_exit_signal_function = on_exit_signal,
    };
    int result;

    if (!relay.channel)
        client_fail_call(client);
    ssh_callbacks_init(&callbacks);
    ssh_set_channel_callbacks(relay.channel, &callbacks);
    while ((result = ssh_channel_open_session(relay.channel)) == SSH_AGAIN)
        client_wait(client);
    while (result != SSH_ERROR
           && (result = ssh_channel_request_exec(relay.channel, command)) == SSH_AGAIN)
        client_wait(client);
    if (result == SSH_OK)
        carry(client, &relay);
    pass_output(&relay, true);
    free(relay.queue);
    if (relay.status == UNKNOWN)
        client_fail_call(client);
    ssh_remove_channel_callbacks(relay.channel, &callbacks);
    return relay.status;
}
