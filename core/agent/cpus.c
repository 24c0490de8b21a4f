/* cpus.c - affinity masks of any size */
#include "agent/cpus.h"

#include "base/alloc.h"
#include "base/files.h"

#include <stdlib.h>

static cpu_set_t *empty_mask(size_t *size)
{
    cpu_set_t *mask = xchecked(CPU_ALLOC(MAX_CPUS));

    *size = CPU_ALLOC_SIZE(MAX_CPUS);
    CPU_ZERO_S(*size, mask);
    return mask;
}

uint32_t cpus_count_own(void)
{
    size_t size = 0;
    cpu_set_t *mask = empty_mask(&size);
    int count = sched_getaffinity(0, size, mask) == 0 ? CPU_COUNT_S(size, mask) : 1;

    CPU_FREE(mask);
    return (uint32_t)count;
}

/* A core is known by the first of its threads. */
uint32_t cpus_count_own_cores(void)
{
    size_t size = 0;
    cpu_set_t *mask = empty_mask(&size);
    cpu_set_t *cores = empty_mask(&size);

    sched_getaffinity(0, size, mask);
    for (unsigned long cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!CPU_ISSET_S(cpu, size, mask))
            continue;
        char *path = xformat("/sys/devices/system/cpu/cpu%lu/topology/thread_siblings_list", cpu);
        char *siblings = files_read_small(path);
        CPU_SET_S(*siblings ? strtoul(siblings, NULL, 10) : cpu, size, cores);
        free(path);
        free(siblings);
    }
    int count = CPU_COUNT_S(size, cores);
    CPU_FREE(mask);
    CPU_FREE(cores);
    return count ? (uint32_t)count : 1;
}

cpu_set_t *cpus_parse(const char *list, size_t *size)
{
    cpu_set_t *mask = empty_mask(size);

    for (char *end = NULL;; list = end + 1) {
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

        if (end == list || last >= MAX_CPUS || first > last || (*end && *end != ','))
            break;
        for (unsigned long cpu = first; cpu <= last; cpu++)
            CPU_SET_S(cpu, *size, mask);
        if (!*end)
            return mask;
    }
    CPU_FREE(mask);
    return NULL;
}
