/* pmi1.h - the PMI-1 protocol, as MPICH speaks it, for one job on one host
 *
 * No I/O: requests in, replies and events out.
 */
#pragma once

#include "link/message.h"

#define PMI1_MAX_LINE 4096

struct pmi1;

struct pmi1_handler {
    void (*reply)(void *arg, uint32_t local, const char *line);

    /* Every local rank is in a barrier; `puts` is what they have put since the last one. */
    void (*barrier)(void *arg, struct bytes puts);

    void (*abort)(void *arg, uint32_t local, int code);
};

/* The share must outlive it. */
struct pmi1 *pmi1_create(const struct job_share *share, const struct pmi1_handler *handler,
                         void *arg);
void pmi1_destroy(struct pmi1 *pmi);

/* Serve one line, without its newline. Fails if that is no PMI-1 request. */
int pmi1_request(struct pmi1 *pmi, uint32_t local, const char *line);

/* End the barrier, given the concatenation of every host's puts. */
void pmi1_barrier_done(struct pmi1 *pmi, struct bytes puts);

bool pmi1_is_unfinalized(const struct pmi1 *pmi, uint32_t local);
enum wireup_state pmi1_state_of(const struct pmi1 *pmi, uint32_t local);

/* The name of the job's store, for the caller to free. */
char *pmi1_store_name(const struct job_share *share);
