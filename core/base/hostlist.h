/* hostlist.h - host names in Slurm's range notation, such as "g[001-003,007],h5" */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#define MAX_HOSTS 100000
#define MAX_RANKS 16777216

/* Append the names. Malformed input, or more than MAX_HOSTS names in all, is an error. */
int hostlist_expand(const char *list, struct strv *names, struct error *err);

/* The length of the first element: up to a comma that is outside brackets. */
size_t hostlist_element_length(const char *list);

/* The names in range form, in their order, for the caller to free. */
char *hostlist_fold(const struct strv *names);
