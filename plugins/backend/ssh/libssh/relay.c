/* relay.c - run a command on the host, and carry its standard streams
 *
 * Output is written at once and may block, which is safe because pmlaunch always reads a link.
 * Input is read only while the server has room for it.
 */
#include "relay.h"

#include <errno.h>
#include <libssh/callbacks.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define PIECE_SIZE (64 << 10)
#define UNKNOWN (-1)
#define SIGNALLED 129

struct relay {
    ssh_channel channel;
    bool input_is_ready, input_has_ended;
    int status;
};

static int on_data(ssh_session session, ssh_channel channel, void *data, uint32_t size,
                   int is_stderr, void *arg)
{
    for (uint32_t done = 0; done < size;) {
        ssize_t wrote =
            write(is_stderr ? STDERR_FILENO : STDOUT_FILENO, (char *)data + done, size - done);
        if (wrote < 0 && errno != EINTR)
            break;
        done += (uint32_t)MAX(wrote, 0);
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

static int on_input(socket_t fd, int events, void *arg)
{
    ((struct relay *)arg)->input_is_ready = true;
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

static void carry(const struct client *client, struct relay *relay)
{
    ssh_event event = must(ssh_event_new());
    bool is_reading = false;

    ssh_set_blocking(client->session, 1);
    ssh_event_add_session(event, client->session);
    while (!is_over(relay)) {
        bool has_room = !relay->input_has_ended && ssh_channel_window_size(relay->channel);

        if (has_room && !is_reading)
            ssh_event_add_fd(event, STDIN_FILENO, POLLIN, on_input, relay);
        if (!has_room && is_reading)
            ssh_event_remove_fd(event, STDIN_FILENO);
        is_reading = has_room;
        relay->input_is_ready = false;
        client_acknowledge_at_once(client);
        ssh_event_dopoll(event, -1);
        if (!ssh_is_connected(client->session))
            break;
        if (relay->input_is_ready)
            pass_input(client, relay);
    }
    if (is_reading)
        ssh_event_remove_fd(event, STDIN_FILENO);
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
    if (relay.status == UNKNOWN)
        client_fail_call(client);
    ssh_remove_channel_callbacks(relay.channel, &callbacks);
    return relay.status;
}
