/* bind.h - which CPUs each rank gets: a pure function of the plan and what a host has */
#pragma once

#include "plan/plan.h"

/* Whether the user or a scheduler has given a reason to bind on this host. */
bool bind_is_wanted(const struct plan *plan, size_t host);

/* Whether, with this many CPUs in its agent's mask, bind_host needs the host's topology. */
bool bind_needs_topology(const struct plan *plan, size_t host, unsigned mask_cpus);

/* Fill in the host's `cpus` and `yield`. `xml` is hwloc's description of the mask, or NULL. */
int bind_host(struct plan *plan, size_t host, unsigned mask_cpus, const char *xml,
              struct error *err);
