/* allocation.c - Slurm's text gives each node once and loses no task, or fails with a message
 *
 * The input's lines are the job's nodes, CPUs a node, tasks a node and CPUs a task, and then
 * scontrol's output.
 */
#include "backend/slurm/allocation.h"
#include "base/hostlist.h"
#include "fuzz.h"

#include <stdint.h>

#define MAX_DEALT 100000 /* more tasks than this only take time */

struct answers {
    struct pmlaunch_core core; /* first, so that a service can find the rest */
    struct strv expanded;
    size_t hosts;
    uint64_t slots;
    bool failed, done;
};

void fuzz_seeds(void)
{
    SEED("n[1-3]\n16(x2),8\n2,1(x2)\n4");
    SEED("n[1-2],m\n8(x3)\n\n\nJobId=7 JobName=a\nNumNodes=3 NumTasks=30 CPUs/Task=2\n"
         "Socks/Node=* NtasksPerN:B:S:C=3:0:*:*\n"
         "Nodes=n[1-2] CPU_IDs=0-7 GRES=gpu:a100:2(IDX:0,2),gpu:1(IDX:3),nic:1\n");
    SEED("a,b\n4,2\n\n\nJobId=7 HetJobId=7\nNumNodes=2 NumTasks=5\nJobId=8 \nNodes=a GRES=gpu:1");
}

PRINTF_LIKE(2) static void fail(const struct pmlaunch_core *core, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);
    REQUIRE(strstr(text, "SLURM_"));
    free(text);
    ((struct answers *)core)->failed = true;
}

static const char *const *expand_hosts(const struct pmlaunch_core *core, const char *list,
                                       const char *source)
{
    struct answers *answers = (struct answers *)core;
    struct error err = {0};

    strv_clear(&answers->expanded);
    if (fuzz_outcome(hostlist_expand(list, &answers->expanded, &err) == 0, &err))
        return strv_array(&answers->expanded);
    answers->failed = true;
    return NULL;
}

static void add_host(const struct pmlaunch_core *core, const struct pmlaunch_host *host)
{
    struct answers *answers = (struct answers *)core;

    REQUIRE(!answers->done && *host->name);
    REQUIRE(host->slots <= MAX_RANKS && host->cpus <= MAX_RANKS);
    REQUIRE(host->slots || !host->cpus);
    answers->hosts++;
    answers->slots += host->slots;
}

static void hosts_done(const struct pmlaunch_core *core)
{
    ((struct answers *)core)->done = true;
}

static void require_published(struct allocation *allocation, struct answers *answers)
{
    bool is_dealt = !allocation->has_tasks && allocation->nodes[0].cpus
                    && allocation->task_count > allocation->count;

    allocation_publish(allocation, &answers->core);
    REQUIRE(answers->done && answers->hosts == allocation->count);
    REQUIRE(!is_dealt || answers->slots == allocation->task_count);
}

void fuzz_one(const char *data, size_t size)
{
    struct answers answers = {.core = {.fail = fail,
                                       .expand_hosts = expand_hosts,
                                       .add_host = add_host,
                                       .hosts_done = hosts_done}};
    struct job_variables variables = {.id = "7"};
    struct allocation allocation = {0};
    char *text = fuzz_string(data, size);
    char *rest = text;

    variables.nodes = strsep(&rest, "\n");
    variables.cpus_per_node = strsep(&rest, "\n");
    variables.tasks_per_node = strsep(&rest, "\n");
    variables.cpus_per_task = strsep(&rest, "\n");

    bool ok = allocation_read(&allocation, &variables, &answers.core) == 0;
    REQUIRE(ok != answers.failed);
    while (ok && rest)
        allocation_read_detail(&allocation, strsep(&rest, "\n"), &answers.core);
    if (ok && allocation.task_count <= MAX_DEALT)
        require_published(&allocation, &answers);
    allocation_clear(&allocation);
    strv_clear(&answers.expanded);
    free(text);
}
