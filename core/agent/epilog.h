/* epilog.h - run the epilog on a host whose agent ended before the head could have it run */
#pragma once

#include "link/message.h"

#include <signal.h>

/* Nobody is left to interrupt it. */
#define UNATTENDED_EPILOG_SECONDS 300

/* srun passes one of these on when the head dies. */
#define EPILOG_IGNORES (1U << SIGUSR1 | 1U << SIGUSR2)

/* Keep a MSG_PREPARE that has an epilog in the file, or with NULL say that none is due. */
void epilog_note(int fd, const struct message *prepare);

/* The job's, unless that has gone. */
const char *epilog_directory(const struct job_share *share);

/* Blocks. Returns whether there was one. */
bool epilog_run_if_due(int fd);
