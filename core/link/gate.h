/* gate.h - a listening port that holds each caller until it has proved itself
 *
 * Anyone can connect to a port. Until admitted, a caller costs a few kilobytes, and when too
 * many are waiting the oldest is dropped, so strangers cannot crowd out those we expect.
 */
#pragma once

#include "base/buf.h"
#include "base/loop.h"
#include "link/net.h"

struct gate;

struct caller {
    int fd;
    struct buf received;
    void *state; /* the judge's own */
};

struct gate_judge {
    /* More bytes have come. Return 0 to wait for more. Return -1 to drop the caller, or 1
     * after taking over its descriptor and state. It must not destroy the gate.
     */
    int (*judge)(void *arg, struct caller *caller);

    /* Optional: free the state of a caller that is dropped. */
    void (*forget)(void *state);
};

/* The ports are as for net_listen. `expected` is how many real callers may come at once. */
struct gate *gate_create(struct loop *loop, const struct port_range *public_ports, size_t expected,
                         const struct gate_judge *judge, void *arg, struct error *err);
void gate_destroy(struct gate *gate);
unsigned gate_port(const struct gate *gate);
