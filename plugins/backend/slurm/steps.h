/* steps.h - the srun processes of one spawn, and what has become of their agents */
#pragma once

#include "srun.h"

struct steps;

/* A failure to start is reported like any other end of an agent. */
struct steps *steps_start(const struct pmlaunch_core *core, const struct srun_job *job,
                          const struct pmlaunch_spawn *spawn);
void steps_destroy(struct steps *steps);

/* The backend's `wait` and `kill`. */
bool steps_wait(void *handle, struct pmlaunch_end *end);
void steps_kill(void *handle, const char *host);
