/* sweep.c - kill what is left below this process */
#include "agent/sweep.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

static bool has_child(idtype_t kind, pid_t id)
{
    siginfo_t info;

    return waitid(kind, (id_t)id, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool sweep_group_is_alive(pid_t group)
{
    return has_child(P_PGID, group);
}

bool sweep_children(void)
{
    DIR *processes = has_child(P_ALL, 0) ? opendir("/proc") : NULL;
    const struct dirent *entry;
    bool any = false;

    if (!processes)
        return false;
    while ((entry = readdir(processes))) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 1 || !has_child(P_PID, pid))
            continue;
        kill(-pid, SIGKILL); /* if it leads a group, this outruns a loop that forks */
        if (kill(pid, SIGKILL) == 0)
            any = true;
    }
    closedir(processes);
    return any;
}
