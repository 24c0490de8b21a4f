/* probe.h - test which of a neighbour's addresses connect, and let the neighbour test ours
 *
 * A connection counts only if the other end proves that it holds that host's key.
 */
#pragma once

#include "link/link.h"

struct prober;

/* `link_address` is ours on the way to the head, and is copied. Answers go to the link. */
struct prober *prober_create(struct loop *loop, struct link *link, const char *link_address);

/* Closes the port. Call it before the link is destroyed. */
void prober_destroy(struct prober *prober);

/* Takes MSG_NETWORK_ASK, and then MSG_PROBE. */
void prober_message(struct prober *prober, const struct message *message);
