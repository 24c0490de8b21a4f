/* gate.c - a listening port that holds each caller until it has proved itself */
#include "link/gate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#define SPARE_PLACES 128
#define MAX_UNPROVEN_BYTES 8192
#define ACCEPT_RETRY_SECONDS 0.1

struct waiting {
    TAILQ_ENTRY(waiting) entry;
    struct gate *gate;
    struct caller caller;
    struct watch *reader;
};

struct gate {
    struct loop *loop;
    int fd;
    struct watch *acceptor;
    struct timer *retry;
    TAILQ_HEAD(, waiting) queue; /* oldest first */
    size_t count, places;
    const struct gate_judge *judge;
    void *arg;
};

static void dismiss(struct gate *gate, struct waiting *waiting, bool admitted)
{
    TAILQ_REMOVE(&gate->queue, waiting, entry);
    gate->count--;
    watch_destroy(waiting->reader);
    if (!admitted) {
        close(waiting->caller.fd);
        if (gate->judge->forget)
            gate->judge->forget(waiting->caller.state);
    }
    buf_clear(&waiting->caller.received);
    free(waiting);
}

static void caller_readable(void *arg)
{
    struct waiting *waiting = arg;
    struct gate *gate = waiting->gate;
    struct caller *caller = &waiting->caller;
    ssize_t got = buf_read(&caller->received, caller->fd, 1024);

    if (got < 0 && errno == EAGAIN)
        return;

    int verdict = got > 0 ? gate->judge->judge(gate->arg, caller) : -1;
    if (verdict != 0 || caller->received.size >= MAX_UNPROVEN_BYTES)
        dismiss(gate, waiting, verdict > 0);
}

static void resume_accepting(void *arg)
{
    struct gate *gate = arg;

    watch_enable(gate->acceptor, true);
}

/* One a turn, so that a caller is read before a flood behind it can push it out. */
static void accept_one(void *arg)
{
    struct gate *gate = arg;
    int fd = accept4(gate->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        watch_enable(gate->acceptor, false);
        timer_start(gate->retry, ACCEPT_RETRY_SECONDS);
    }
    if (fd < 0)
        return;
    if (gate->count == gate->places)
        dismiss(gate, TAILQ_FIRST(&gate->queue), false);

    struct waiting *waiting = xcalloc(1, sizeof(*waiting));
    waiting->gate = gate;
    waiting->caller.fd = fd;
    waiting->reader = watch_reader(gate->loop, fd, caller_readable, waiting);
    TAILQ_INSERT_TAIL(&gate->queue, waiting, entry);
    gate->count++;
    net_tune(fd);
}

struct gate *gate_create(struct loop *loop, const struct port_range *public_ports, size_t expected,
                         const struct gate_judge *judge, void *arg, struct error *err)
{
    int fd = net_listen(public_ports);

    if (fd < 0 && public_ports && public_ports->first) {
        (void)error_set(err, "cannot listen on any port from %u to %u: %s; widen port_range",
                        public_ports->first, public_ports->last, strerror(errno));
        return NULL;
    }
    if (fd < 0) {
        (void)error_set(err, "cannot listen on a TCP port: %s", strerror(errno));
        return NULL;
    }
    struct gate *gate = xcalloc(1, sizeof(*gate));
    *gate = (struct gate){
        .loop = loop, .fd = fd, .places = expected + SPARE_PLACES, .judge = judge, .arg = arg};
    TAILQ_INIT(&gate->queue);
    gate->acceptor = watch_reader(loop, fd, accept_one, gate);
    gate->retry = timer_new(loop, resume_accepting, gate);
    return gate;
}

void gate_destroy(struct gate *gate)
{
    if (!gate)
        return;
    for (struct waiting *each = TAILQ_FIRST(&gate->queue), *next; each; each = next) {
        next = TAILQ_NEXT(each, entry);
        dismiss(gate, each, false);
    }
    watch_destroy(gate->acceptor);
    timer_destroy(gate->retry);
    close(gate->fd);
    free(gate);
}

unsigned gate_port(const struct gate *gate)
{
    return net_local_port(gate->fd);
}
