/* bind.c - which CPUs each rank gets */
#include "plan/bind.h"

#include "base/topology.h"

#include <limits.h>
#include <stdint.h>

bool bind_is_wanted(const struct plan *plan, size_t host)
{
    const struct placement *placement = &plan->placement;

    return !placement->no_binding && (placement->cpus_per_rank || plan->hosts[host].host->cpus);
}

bool bind_needs_topology(const struct plan *plan, size_t host, unsigned mask_cpus)
{
    return bind_is_wanted(plan, host) && plan->hosts[host].ranks <= mask_cpus;
}

static void add_list(struct plan_host *on, hwloc_const_cpuset_t cpus)
{
    char *list = NULL;

    hwloc_bitmap_list_asprintf(&list, cpus);
    strv_add_owned(&on->cpus, xchecked(list));
}

/* hwloc splits at packages before cores, and at cores before threads. */
static void divide_evenly(struct plan_host *on, hwloc_topology_t topology)
{
    hwloc_cpuset_t *sets = xcalloc(on->ranks, sizeof(hwloc_cpuset_t));
    hwloc_obj_t root = hwloc_get_root_obj(topology);

    hwloc_distrib(topology, &root, 1, sets, on->ranks, INT_MAX, 0);
    for (unsigned i = 0; i < on->ranks; i++) {
        add_list(on, xchecked(sets[i]));
        hwloc_bitmap_free(sets[i]);
    }
    free(sets);
}

/* Each rank gets `width` neighbouring units, of the given type. */
static void deal_out(struct plan_host *on, hwloc_topology_t topology, hwloc_obj_type_t unit,
                     unsigned width)
{
    hwloc_cpuset_t cpus = xchecked(hwloc_bitmap_alloc());

    for (unsigned rank = 0; rank < on->ranks; rank++) {
        hwloc_bitmap_zero(cpus);
        for (unsigned i = rank * width; i < (rank + 1) * width; i++)
            hwloc_bitmap_or(cpus, cpus, hwloc_get_obj_by_type(topology, unit, i)->cpuset);
        add_list(on, cpus);
    }
    hwloc_bitmap_free(cpus);
}

static int choose_cpus(const struct placement *placement, struct plan_host *on,
                       hwloc_topology_t topology, struct error *err)
{
    const struct host *host = on->host;
    unsigned threads = (unsigned)hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    unsigned cores = (unsigned)hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
    unsigned width = placement->cpus_per_rank ? placement->cpus_per_rank : host->cpus_per_rank;

    /* A scheduler that does not confine us has not said which of the CPUs are ours. */
    if (on->ranks > threads
        || (!placement->cpus_per_rank && host->cpus < (cores ? cores : threads)))
        return 0;

    /* Some sites hide threads from Slurm, whose CPUs are then whole cores. */
    bool counts_cores = host->cpus && host->cpus == cores;
    uint64_t needed = (uint64_t)width * on->ranks;
    if (width && needed <= (counts_cores ? cores : threads))
        deal_out(on, topology, counts_cores ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU, width);
    else if (!width || host->cpus || placement->oversubscribe)
        divide_evenly(on, topology);
    else
        return error_set(err,
                         "--cpus-per-rank %u needs %llu CPUs on %s, which has %u; ask for "
                         "fewer or pass --oversubscribe",
                         width, (unsigned long long)needed, host->name, threads);
    return 0;
}

int bind_host(struct plan *plan, size_t host, unsigned mask_cpus, const char *xml,
              struct error *err)
{
    struct plan_host *on = &plan->hosts[host];
    hwloc_topology_t topology;

    on->yield = on->ranks > mask_cpus;
    if (!xml || !bind_needs_topology(plan, host, mask_cpus))
        return 0;
    if (topology_init(&topology) < 0)
        return error_set(err, "cannot start hwloc");

    int result =
        hwloc_topology_set_xmlbuffer(topology, xml, (int)strlen(xml) + 1) == 0
                && hwloc_topology_load(topology) == 0
            ? choose_cpus(&plan->placement, on, topology, err)
            : error_set(err, "cannot read the topology of %s; pass --bind-to none", on->host->name);
    hwloc_topology_destroy(topology);
    return result;
}
