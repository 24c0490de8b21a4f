/* oom.c - how often the kernel has killed a process for lack of memory */
#include "agent/oom.h"

#include "base/alloc.h"
#include "base/files.h"

#include <stdlib.h>
#include <string.h>

#define KEY "\noom_kill "

static bool read_count(const char *path, uint64_t *count)
{
    char *text = files_read_small(path);
    const char *found = strstr(text, KEY);

    if (found)
        *count = strtoull(found + strlen(KEY), NULL, 10);
    free(text);
    return found;
}

/* Our own group may not have the memory controller, or be what a container has mounted. */
static bool read_nearest(const char *mount, char *group, const char *file, uint64_t *count)
{
    bool found = false;

    for (char *end = strchr(group, '\0'); end && !found; end = strrchr(group, '/')) {
        *end = '\0';

        char *path = xformat("%s%s/%s", mount, group, file);
        found = read_count(path, count);
        free(path);
    }
    return found;
}

uint64_t oom_count_kills(void)
{
    char *groups = files_read_small("/proc/self/cgroup");
    uint64_t count = 0;
    bool found = false;

    for (char *rest = groups, *line; !found && (line = strsep(&rest, "\n"));) {
        char *old_style = strstr(line, ":memory:");
        if (old_style)
            found = read_nearest("/sys/fs/cgroup/memory", old_style + strlen(":memory:"),
                                 "memory.oom_control", &count);
        else if (strncmp(line, "0::", 3) == 0)
            found = read_nearest("/sys/fs/cgroup", line + 3, "memory.events", &count);
    }
    if (!found)
        read_count("/proc/vmstat", &count);
    free(groups);
    return count;
}
