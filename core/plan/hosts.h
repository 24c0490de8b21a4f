/* hosts.h - the hosts that a launch may use, in order. A zeroed struct is empty. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Numbers that nobody has stated are 0. */
struct host {
    char *name;
    char *user;
    unsigned share;                     /* its ranks when no size is given */
    unsigned slots;                     /* its limit */
    unsigned cpus, gpus, cpus_per_rank; /* from a scheduler */
};

struct hosts {
    struct host **items;
    size_t count;
    void *by_name;
};

void hosts_clear(struct hosts *hosts);
struct host *hosts_find(const struct hosts *hosts, const char *name);

/* The host of that name, added at the end if it is new. */
struct host *hosts_add(struct hosts *hosts, const char *name);

/* Add the hosts of a list like "a:4,user@b,n[01-16]:8". Repeats add up. */
int hosts_parse(struct hosts *hosts, const char *list, struct error *err);

/* Give each chosen host what the scheduler says of it. One outside the allocation is an error. */
int hosts_choose_from(struct hosts *chosen, const struct hosts *allocation, struct error *err);

/* Their names in range form, for the caller to free. */
char *hosts_describe(const struct hosts *hosts, size_t count);
