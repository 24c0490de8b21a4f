/* topology_module.c - hwloc, behind a table that the agent loads only to bind ranks */
#include "agent/topology_module.h"

#include "base/topology.h"

static int load_allowed(hwloc_topology_t topology)
{
    if (hwloc_topology_load(topology) < 0)
        return -1;

    hwloc_bitmap_t mask = hwloc_bitmap_alloc();
    int result = mask && hwloc_get_cpubind(topology, mask, HWLOC_CPUBIND_THREAD) == 0
                     ? hwloc_topology_restrict(topology, mask, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS)
                     : -1;
    hwloc_bitmap_free(mask);
    return result;
}

static char *describe(void)
{
    hwloc_topology_t topology;
    char *xml = NULL;
    char *copy = NULL;
    int length = 0;

    if (topology_init(&topology) < 0)
        return NULL;
    if (load_allowed(topology) == 0
        && hwloc_topology_export_xmlbuffer(topology, &xml, &length, 0) == 0) {
        copy = strdup(xml);
        hwloc_free_xmlbuffer(topology, xml);
    }
    hwloc_topology_destroy(topology);
    return copy;
}

__attribute__((visibility("default"))) const struct topology_module pmlaunch_topology_module = {
    .describe = describe,
};
