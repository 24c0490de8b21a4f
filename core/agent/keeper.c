/* keeper.c - the agent's parent, which cleans the host however the agent ends */
#include "agent/keeper.h"

#include "agent/sweep.h"
#include "base/text.h"

#include <errno.h>
#include <pmlaunch/backend.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* To whoever started us we are the agent, so a request to end goes on to the real one. */
static int await_agent(pid_t agent, const sigset_t *signals)
{
    int status = 0;

    while (waitpid(agent, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(signals, NULL);
        if (number == SIGTERM || number == SIGINT || number == SIGHUP)
            kill(agent, number);
        else if (number == PMLAUNCH_AGENT_KILL_SIGNAL)
            kill(agent, SIGKILL);
    }
    return status;
}

static _Noreturn void keep(pid_t agent, const sigset_t *signals, struct scratch *scratch)
{
    /* A stream link must close when the agent dies. */
    close(STDIN_FILENO);
    close(STDOUT_FILENO);

    int status = await_agent(agent, signals);
    while (sweep_children()) {
        waitpid(-1, NULL, 0);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
    scratch_remove(scratch);
    if (!WIFSIGNALED(status))
        _exit(WEXITSTATUS(status));
    fprintf(stderr, "pmlaunch-agent %s\n", text_wait_status(status));
    _exit(STATUS_SIGNAL_BASE + WTERMSIG(status));
}

int keeper_fork(struct scratch *scratch, struct error *err)
{
    sigset_t all;

    /* Both stay deaf to signals meant for ranks: a scheduler sends them to every process. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t agent = fork();
    if (agent < 0)
        return error_set(err, "cannot fork: %s", strerror(errno));
    if (agent > 0)
        keep(agent, &all, scratch);

    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return 0;
}
