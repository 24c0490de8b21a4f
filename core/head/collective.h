/* collective.h - join the hosts' parts of a job's fences, and route its direct modex. No I/O. */
#pragma once

#include "link/message.h"
#include "plan/plan.h"

struct collectives;

typedef void collective_send_fn(void *arg, size_t host, struct message *message);

/* The plan must outlive them. */
struct collectives *collectives_create(const struct plan *plan, collective_send_fn *send,
                                       void *arg);
void collectives_destroy(struct collectives *collectives);

/* MSG_FENCE, MSG_MODEX_ASK or MSG_MODEX_REPLY. One that makes no sense is answered as failed. */
void collectives_message(struct collectives *collectives, size_t host,
                         const struct message *message);

/* Whether some host is in a fence that this rank's host has still to join, with it. */
bool collectives_await(const struct collectives *collectives, unsigned rank);
