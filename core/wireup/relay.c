/* relay.c - carry bytes between a rank's socket and libpmix's */
#include "wireup/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE ((size_t)16 << 10)

/* One direction. It reads only while it holds nothing. */
struct flow {
    struct relay *relay;
    int from, to;
    struct watch *reader, *writer;
    struct buf held;
    bool ended;
};

struct relay {
    struct flow up, down;
    bool client_spoke_last, released;
    const struct relay_handler *handler;
    void *arg;
};

static void pass_on_close(struct relay *relay)
{
    if (relay->released && relay->up.ended)
        shutdown(relay->up.to, SHUT_WR);
}

static void flow_flush(void *arg)
{
    struct flow *flow = arg;

    if (buf_flush(&flow->held, flow->to) < 0)
        buf_clear(&flow->held); /* the other flow will see the close */
    watch_enable(flow->writer, flow->held.size > 0);
    watch_enable(flow->reader, flow->held.size == 0);
}

static void flow_readable(void *arg)
{
    struct flow *flow = arg;
    struct relay *relay = flow->relay;
    ssize_t got = buf_read(&flow->held, flow->from, READ_SIZE);

    if (got > 0) {
        /* Clients leave Nagle on, so a delayed ACK would cost them 40 ms. */
        setsockopt(flow->from, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
        relay->client_spoke_last = flow == &relay->up;
        relay->handler->traffic(relay->arg);
        flow_flush(flow);
    } else if (got == 0 || errno != EAGAIN) {
        flow->ended = true;
        watch_enable(flow->reader, false);
        pass_on_close(relay);
        (flow == &relay->up ? relay->handler->client_closed
                            : relay->handler->server_closed)(relay->arg);
    }
}

static void flow_start(struct flow *flow, struct relay *relay, struct loop *loop, int from, int to)
{
    *flow = (struct flow){.relay = relay, .from = from, .to = to};
    flow->reader = watch_reader(loop, from, flow_readable, flow);
    flow->writer = watch_writer(loop, to, flow_flush, flow);
}

static void flow_stop(struct flow *flow)
{
    watch_destroy(flow->reader);
    watch_destroy(flow->writer);
    buf_clear(&flow->held);
}

struct relay *relay_create(struct loop *loop, int client, int server, const struct buf *first,
                           const struct relay_handler *handler, void *arg)
{
    struct relay *relay = xcalloc(1, sizeof(*relay));

    relay->handler = handler;
    relay->arg = arg;
    flow_start(&relay->up, relay, loop, client, server);
    flow_start(&relay->down, relay, loop, server, client);
    buf_append(&relay->up.held, first->data, first->size);
    flow_flush(&relay->up);
    return relay;
}

void relay_destroy(struct relay *relay)
{
    if (!relay)
        return;
    flow_stop(&relay->up);
    flow_stop(&relay->down);
    close(relay->up.from);
    close(relay->down.from);
    free(relay);
}

void relay_release(struct relay *relay)
{
    relay->released = true;
    pass_on_close(relay);
}

bool relay_awaits_reply(const struct relay *relay)
{
    char byte;

    return relay->client_spoke_last || recv(relay->up.from, &byte, 1, MSG_PEEK) > 0;
}
