/* pmi_job.h - serve PMI-1 to a job's local ranks, over a socket that each inherits */
#pragma once

#include "wireup/context.h"

struct pmi_job;

struct pmi_job *pmi_job_create(const struct wireup_context *context);
void pmi_job_destroy(struct pmi_job *job);

/* The rank's end of its socket, for the caller to close; or -1 and errno. */
int pmi_job_open(struct pmi_job *job, uint32_t local);

void pmi_job_barrier_done(struct pmi_job *job, struct bytes puts);

/* Serve what the rank left unread. Returns whether it began and did not finalize. */
bool pmi_job_rank_exited(struct pmi_job *job, uint32_t local);

enum wireup_state pmi_job_state_of(const struct pmi_job *job, uint32_t local);
