/* relay.h - carry bytes between a rank's socket and libpmix's
 *
 * When the client closes, the server hears of it only after relay_release.
 */
#pragma once

#include "base/buf.h"
#include "base/loop.h"

struct relay;

struct relay_handler {
    void (*traffic)(void *arg);
    void (*client_closed)(void *arg);
    void (*server_closed)(void *arg); /* the owner must destroy the relay */
};

/* Owns both sockets. `first` is what the client has sent already. */
struct relay *relay_create(struct loop *loop, int client, int server, const struct buf *first,
                           const struct relay_handler *handler, void *arg);
void relay_destroy(struct relay *relay);

void relay_release(struct relay *relay);

/* Whether the client spoke last. */
bool relay_awaits_reply(const struct relay *relay);
