/* cpus.h - affinity masks of any size */
#pragma once

#include <sched.h>
#include <stdint.h>

#define MAX_CPUS 65536

/* How many CPUs this process may run on. */
uint32_t cpus_count_own(void);
uint32_t cpus_count_own_cores(void);

/* Parse a list like "0-3,8". The caller frees the result with CPU_FREE. NULL if malformed. */
cpu_set_t *cpus_parse(const char *list, size_t *size);
