/* verdict.c - the exit status and the words for what a host reports */
#include "head/verdict.h"

#include "base/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define MAX_ABORT_TEXT 500

/* An exit status has eight bits, and an abort must never read as success. */
static int verdict_on_abort(const struct message *message, const char *host, double elapsed,
                            struct error *err)
{
    int code = (int)message->failure.code;
    char *copy = xstrndup(message->failure.text, MAX_ABORT_TEXT);
    const char *text = text_trim(copy);
    bool has_text = *text && strcmp(text, "N/A") != 0; /* Open MPI 4's word for none */

    (void)error_set_status(
        err, code & 0xff ? code & 0xff : 1, "rank %u on %s aborted with code %d after %.1f s%s%s",
        message->failure.rank, host, code, elapsed, has_text ? ": " : "", has_text ? text : "");
    free(copy);
    return -1;
}

int verdict_on_rank(const struct message *message, const char *host, double elapsed,
                    struct error *err)
{
    if (message->type == MSG_ABORT)
        return verdict_on_abort(message, host, elapsed, err);

    int wait_status = (int)message->exit.wait_status;
    if (wait_status == 0 && !message->exit.unfinalized)
        return 0;

    char *how = text_wait_status(wait_status);
    int status = WIFSIGNALED(wait_status)   ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status)
                 : WEXITSTATUS(wait_status) ? WEXITSTATUS(wait_status)
                                            : STATUS_NOT_FINALIZED;
    (void)error_set_status(err, status, "rank %u on %s %s after %.1f s%s", message->exit.rank, host,
                           how, elapsed,
                           wait_status ? "" : ", without calling MPI_Finalize or PMIx_Finalize");
    free(how);
    return -1;
}

void verdict_on_agent_signal(int number, const char *host, bool scheduled, struct error *err)
{
    char *name = text_signal(number);
    int status = STATUS_SIGNAL_BASE + number;

    if (scheduled && number == SIGTERM)
        (void)error_set_status(err, status,
                               "the scheduler sent SIGTERM on %s: the job was "
                               "cancelled, preempted or out of time",
                               host);
    else
        (void)error_set_status(err, status, "the agent on %s was sent %s", host, name);
    free(name);
}
