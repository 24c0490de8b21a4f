/* salloc.c - obtain an allocation, and hold it for as long as pmlaunch lives
 *
 * salloc runs a shell that reports the job and then waits on a pipe from us. A line ends the
 * job as completed. If the pipe just closes we were killed, perhaps with salloc, so the shell
 * cancels the job. While the job is pending there is no shell, and salloc gets a death signal.
 */
#include "salloc.h"

#include "words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MARK "pmlaunch-granted"
#define PENDING "salloc: Pending job allocation "

static const char holder[] =
    "trap '' HUP TERM; echo \"" MARK "|$SLURM_JOB_ID|$SLURM_JOB_NODELIST|$SLURM_JOB_CPUS_PER_NODE|"
    "$SLURM_TASKS_PER_NODE|$SLURM_CPUS_PER_TASK\"; read -r _ || exec scancel \"$SLURM_JOB_ID\"";

static void take_grant(struct salloc *salloc, const char *line)
{
    char *copy = must(strdup(line));
    char *rest = copy;
    struct job_variables variables;

    strsep(&rest, "|");
    variables.id = strsep(&rest, "|");
    variables.nodes = strsep(&rest, "|");
    variables.cpus_per_node = strsep(&rest, "|");
    variables.tasks_per_node = strsep(&rest, "|");
    variables.cpus_per_task = strsep(&rest, "|");
    salloc->is_granted = true;
    salloc->core->waiting(salloc->core, NULL, false);
    if (!salloc->is_released)
        salloc->granted(salloc->arg, &variables);
    free(copy);
}

static bool on_line(void *arg, int fd, const char *line)
{
    struct salloc *salloc = arg;
    const struct pmlaunch_core *core = salloc->core;

    if (starts_with(line, MARK "|") && !salloc->is_granted) {
        take_grant(salloc, line);
        return true;
    }
    core->log(core, PMLAUNCH_DETAIL, "%s", line);
    if (salloc->is_granted)
        return false;
    if (starts_with(line, PENDING)) {
        core->log(core, PMLAUNCH_NOTICE, "waiting for Slurm to grant job %s%s%s",
                  line + strlen(PENDING), salloc->obstacle ? "; " : "",
                  salloc->obstacle ? salloc->obstacle : "");
        core->waiting(core, line, true);
        return true;
    }
    if (strstr(line, "Waiting for resource configuration")) { /* nodes are booting */
        core->waiting(core, line, true);
        return true;
    }
    free(salloc->obstacle);
    salloc->obstacle = must(strdup(line));
    return strstr(line, "queued and waiting");
}

/* Once the job runs, its end reaches the core through the agents, which tell it better. */
static void on_exited(void *arg, int wait_status, const char *summary)
{
    struct salloc *salloc = arg;

    salloc->command = NULL;
    if (!salloc->is_granted && !salloc->is_released)
        salloc->core->fail(salloc->core, "cannot get an allocation: %s", summary);
}

static void add_size(struct words *argv, const struct pmlaunch_request *request)
{
    unsigned nodes = request->nodes;
    unsigned listed_slots = 0;

    if (request->host_count) {
        words_add_hosts(argv, "--nodelist=", request->hosts, request->host_count);
        nodes = (unsigned)request->host_count;
    } else if (request->ranks && request->ranks_per_host) {
        nodes = (request->ranks + request->ranks_per_host - 1) / request->ranks_per_host;
    }
    for (size_t i = 0; i < request->host_count; i++)
        if (request->hosts[i]->slots > listed_slots)
            listed_slots = request->hosts[i]->slots;

    /* Given only a total, Slurm might divide it otherwise than the plan does. */
    unsigned per_host = request->ranks_per_host ? request->ranks_per_host : listed_slots;
    if (!per_host && request->host_count && request->ranks)
        per_host = (request->ranks + nodes - 1) / nodes;
    if (nodes)
        words_add(argv, "--nodes=%u", nodes);
    if (per_host)
        words_add(argv, "--ntasks-per-node=%u", per_host);
    else if (request->ranks)
        words_add(argv, "--ntasks=%u", request->ranks);
    if (request->cpus_per_rank)
        words_add(argv, "--cpus-per-task=%u", request->cpus_per_rank);
    if (request->oversubscribe)
        words_add(argv, "--overcommit");
}

/* salloc would take a stray word for the command to run. */
static int add_user_args(struct words *argv, const char *const *args,
                         const struct pmlaunch_core *core)
{
    for (size_t i = 0; args[i]; i++) {
        bool is_value = i > 0 && args[i - 1][0] == '-' && !strchr(args[i - 1], '=');
        if (args[i][0] != '-' && !is_value) {
            core->fail(core,
                       "--backend-arg '%s' is no option of salloc; write it like "
                       "--backend-arg --partition=debug",
                       args[i]);
            return -1;
        }
        words_add(argv, "%s", args[i]);
    }
    return 0;
}

void salloc_start(struct salloc *salloc, const struct pmlaunch_request *request)
{
    const struct pmlaunch_core *core = salloc->core;
    struct words argv = {0};

    words_add_split(&argv, "salloc --job-name=pmlaunch --no-kill");
    add_size(&argv, request);
    words_add_split(&argv, core->setting(core, "slurm.salloc_args"));
    if (add_user_args(&argv, request->args, core) == 0) {
        words_add_split(&argv, "/bin/sh -c");
        words_add(&argv, "%s", holder);
        salloc->command =
            core->run(core, &(struct pmlaunch_run){.size = sizeof(struct pmlaunch_run),
                                                   .argv = words_array(&argv),
                                                   .keep_input = true,
                                                   .orphan_signal = SIGTERM,
                                                   .line = on_line,
                                                   .exited = on_exited,
                                                   .arg = salloc});
        if (!salloc->command)
            core->fail(core, "cannot run salloc: %s; is Slurm installed here?", strerror(errno));
    }
    words_clear(&argv);
}

void salloc_release(struct salloc *salloc)
{
    salloc->is_released = true;
    if (!salloc->command)
        return;
    salloc->core->end_input(salloc->command, salloc->is_granted ? "done\n" : "");
    if (!salloc->is_granted)
        salloc->core->send_signal(salloc->command, SIGTERM);
}

void salloc_clear(struct salloc *salloc)
{
    free(salloc->obstacle);
}
