/* fitness.c - whether this copy of the agent can serve a head, on this host */
#include "agent/fitness.h"

#include "agent/topology_module.h"
#include "base/files.h"
#include "base/module.h"
#include "build.h"
#include "link/message.h"
#include "wireup/pmix_module.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Loading takes milliseconds of every launch, so it is enough that the library is where it was. */
static bool can_load(const char *file, const char *symbol, const char *usual_library)
{
    struct error err = {0};
    char *path = files_beside_self(file);
    bool can = access(path, R_OK) == 0
               && (access(usual_library, R_OK) == 0 || module_load(path, symbol, &err));

    free(path);
    error_clear(&err);
    return can;
}

enum fitness fitness_for(const char *link_version)
{
    if (strcmp(link_version, LINK_VERSION) != 0)
        return OTHER_VERSION;
    if (!can_load(PMIX_MODULE_FILE, PMIX_MODULE_SYMBOL, BUILT_PMIX_LIBDIR "/libpmix.so.2")
        || !can_load(TOPOLOGY_MODULE_FILE, TOPOLOGY_MODULE_SYMBOL,
                     BUILT_HWLOC_LIBDIR "/libhwloc.so.15"))
        return LACKS_LIBRARIES;
    return FIT;
}
