/* oom.h - how often the kernel has killed a process for lack of memory */
#pragma once

#include <stdint.h>

/* In our cgroup, where that counts them, and else on this host. */
uint64_t oom_count_kills(void);
