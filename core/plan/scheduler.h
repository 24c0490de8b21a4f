/* scheduler.h - the hosts that PBS, LSF or Grid Engine lists in a job's environment */
#pragma once

#include "plan/hosts.h"

/* Adds none outside such a job, nor inside a rank, whose host may not have the files. */
int scheduler_hosts(const char *const *env, struct hosts *hosts, struct error *err);
