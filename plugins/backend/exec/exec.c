/* exec.c - the backend that reaches each host through a command of the user's
 *
 * The command is split into words here, and no shell sees it. The agent's command follows
 * as plain words, so it does not matter whether the far side joins them into a shell line.
 */
#include "children.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY "exec.command"

struct exec {
    struct children children;
    struct words template;
};

static void add_filled_in(struct words *argv, const char *word, const struct pmlaunch_host *host)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = must(open_memstream(&text, &size));

    while (*word) {
        if (skip_start(&word, "{host}"))
            fputs(host->name, stream);
        else if (skip_start(&word, "{user}"))
            fputs(host->user, stream);
        else if (skip_start(&word, "{port}"))
            fprintf(stream, "%u", host->port);
        else
            fputc(*word++, stream);
    }
    fclose(stream);
    words_add(argv, "%s", (char *)must(text));
    free(text);
}

static void exec_prefix(const struct children *children, const struct pmlaunch_host *host,
                        struct words *argv)
{
    const struct exec *exec = (const struct exec *)children;

    for (size_t i = 0; i < exec->template.count; i++)
        add_filled_in(argv, exec->template.items[i], host);
}

static bool mentions(const struct exec *exec, const char *placeholder)
{
    for (size_t i = 0; i < exec->template.count; i++)
        if (strstr(exec->template.items[i], placeholder))
            return true;
    return false;
}

/* A user or a port is neither dropped nor made up. */
static bool agrees(const struct exec *exec, const char *host, bool has, const char *what,
                   const char *placeholder)
{
    const struct pmlaunch_core *core = exec->children.core;

    if (has && !mentions(exec, placeholder))
        core->fail(core, "%s has a %s, but --rsh has no %s to put it in", host, what, placeholder);
    else if (!has && mentions(exec, placeholder))
        core->fail(core, "--rsh has %s, but %s has no %s; give it one in a host file", placeholder,
                   host, what);
    return has == mentions(exec, placeholder);
}

static bool read_template(struct exec *exec, const struct pmlaunch_request *request)
{
    const struct pmlaunch_core *core = exec->children.core;
    const char *command = core->setting(core, KEY);
    const char *problem = NULL;

    if (command && !words_add_quoted(&exec->template, command))
        problem = "--rsh has a quote that is not closed";
    else if (!exec->template.count)
        problem = "the exec backend needs a command: pass --rsh 'CMD {host}'";
    else if (request->args[0])
        problem = "the exec backend takes no --backend-arg; put it in --rsh";
    else if (!request->host_count)
        problem = "the exec backend needs hosts: pass -H or --hostfile";
    if (problem) {
        core->fail(core, "%s", problem);
        return false;
    }
    if (!mentions(exec, "{host}"))
        words_add(&exec->template, "{host}");
    for (size_t i = 0; i < request->host_count; i++) {
        const struct pmlaunch_host *host = request->hosts[i];
        if (!agrees(exec, host->name, host->user, "user", "{user}")
            || !agrees(exec, host->name, host->port, "port", "{port}"))
            return false;
    }
    return true;
}

static void exec_destroy(void *self)
{
    struct exec *exec = self;

    children_clear(&exec->children);
    words_clear(&exec->template);
    free(exec);
}

/* The agent is out of a signal's reach. It cleans its host when its link closes. */
static void *exec_create(const struct pmlaunch_core *core, const struct pmlaunch_request *request)
{
    struct exec *exec = must(calloc(1, sizeof(*exec)));

    exec->children = (struct children){
        .core = core, .prefix = exec_prefix, .kill_signal = SIGKILL, .orphan_signal = SIGTERM};
    if (read_template(exec, request))
        return exec;
    exec_destroy(exec);
    return NULL;
}

PMLAUNCH_EXPORT const struct pmlaunch_backend pmlaunch_backend = {
    .size = sizeof(struct pmlaunch_backend),
    .abi = PMLAUNCH_ABI,
    .name = "exec",
    .version = PMLAUNCH_VERSION,
    .settings = (const char *const[]){KEY, NULL},
    .create = exec_create,
    .destroy = exec_destroy,
    .spawn = children_spawn,
    .wait = children_wait,
    .kill = children_kill,
    .bare_hosts = true,
};
