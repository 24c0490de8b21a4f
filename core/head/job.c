/* job.c - ranks that start, wire up and fail together, as the head sees them */
#include "head/job.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "head/shares.h"
#include "head/streams.h"
#include "head/verdict.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* How long after the grace a host may take to confirm that it is clean. */
#define CONFIRM_SECONDS 10.0

/* How far apart a scheduler's signals to the hosts, and to us, may arrive. */
#define SCHEDULER_SKEW_SECONDS 1.0

enum state {
    PREPARING,
    RUNNING,
    ENDING,   /* every rank has exited well */
    STOPPING, /* there is a failure */
    OVER,
};

enum host_state {
    HOST_PREPARING,
    HOST_READY,
    HOST_DONE,
    HOST_LOST,
};

struct job {
    struct job_setup setup;
    enum state state;
    enum host_state *hosts;
    size_t ready, gone;
    bool *exited; /* by rank */
    unsigned exited_count;
    double started_at; /* 0 until ranks are started */
    struct timer *timeout, *confirmation;
    struct collectives *collectives;
    struct streams *streams;

    struct error failure;
    unsigned stopped; /* ranks that were running when it came */
    bool failed_by_rank;
};

static const char *name_of(const struct job *job, size_t host)
{
    return job->setup.plan->hosts[host].host->name;
}

static void send_to(void *arg, size_t host, struct message *message)
{
    const struct job *job = arg;

    message->job = job->setup.number;
    if (job->hosts[host] < HOST_DONE)
        pool_send(job->setup.pool, host, message);
}

static void send_to_all(struct job *job, struct message message)
{
    for (size_t host = 0; host < job->setup.plan->host_count; host++)
        send_to(job, host, &message);
}

/* ---- Ending ---- */

static void finish(struct job *job)
{
    job->state = OVER;
    timer_stop(job->timeout);
    timer_stop(job->confirmation);
    if (job->setup.tag_output)
        console_end_lines(job->setup.console);
    job->setup.changed(job->setup.arg);
}

static void host_is_gone(struct job *job, size_t host, enum host_state how)
{
    job->hosts[host] = how;
    if (++job->gone == job->setup.plan->host_count)
        finish(job);
}

static void await_confirmation(struct job *job, double grace)
{
    streams_were_busy(job->streams);
    timer_start(job->confirmation, grace + CONFIRM_SECONDS);
}

/* A host cannot finish before our reader has taken its output. */
static void confirmation_is_late(void *arg)
{
    struct job *job = arg;

    if (streams_were_busy(job->streams))
        await_confirmation(job, 0);
    else
        finish(job);
}

/* Signal the ranks after `hold` seconds, unless a scheduler has; KILL them after `grace`. */
struct stop {
    int number;
    double hold, grace;
};

static struct message stop_message(struct stop stop)
{
    return (struct message){
        .type = MSG_STOP,
        .signal = {.number = (uint32_t)stop.number,
                   .grace_ms = (uint32_t)(stop.grace * 1000),
                   .hold_ms = (uint32_t)(MIN(stop.hold, stop.grace / 2) * 1000)},
    };
}

/* Returns whether this is the first failure. */
static bool fail(struct job *job, const struct error *failure, struct stop stop)
{
    if (job->state >= STOPPING)
        return false;
    error_store(&job->failure, failure->status, xstrdup(failure->text));
    job->stopped = job->started_at ? job->setup.plan->size - job->exited_count : 0;
    job->state = STOPPING;
    timer_stop(job->timeout);
    await_confirmation(job, stop.grace);
    send_to_all(job, stop_message(stop));
    job->setup.changed(job->setup.arg);
    return true;
}

static bool is_term(const struct error *failure)
{
    return failure->status == STATUS_SIGNAL_BASE + SIGTERM;
}

/* A TERM, to us or to a rank, may be the first sign of a scheduler's to everyone. */
static struct stop stop_after_term(const struct job *job)
{
    return (struct stop){SIGTERM, job->setup.share.scheduled ? SCHEDULER_SKEW_SECONDS : 0,
                         job->setup.grace.after_term};
}

bool job_stop(struct job *job, const struct error *reason, int number)
{
    struct stop stop = {.number = number, .grace = job->setup.grace.usual};

    if (number == SIGKILL) { /* it follows an earlier failure, so `fail` will not send it */
        stop.grace = 0;
        send_to_all(job, stop_message(stop));
        await_confirmation(job, 0);
    }
    return fail(job, reason, is_term(reason) ? stop_after_term(job) : stop);
}

/* For a failure inside the job. Takes it over. */
static void fail_with_term(void *arg, struct error *failure)
{
    struct job *job = arg;
    struct stop usual = {.number = SIGTERM, .grace = job->setup.grace.usual};

    fail(job, failure,
         is_term(failure) && job->setup.share.scheduled ? stop_after_term(job) : usual);
    error_clear(failure);
}

static void timed_out(void *arg)
{
    struct job *job = arg;
    struct error failure = {0};

    (void)error_set_status(&failure, STATUS_TIMEOUT, "the job ran for its --timeout of %g s",
                           job->setup.timeout);
    fail_with_term(job, &failure);
}

void job_host_lost(struct job *job, size_t host, const char *report)
{
    const struct plan_host *on = &job->setup.plan->hosts[host];

    if (job->state == OVER || job->hosts[host] >= HOST_DONE)
        return;
    for (unsigned rank = on->first_rank; rank < on->first_rank + on->ranks; rank++) {
        job->exited_count += !job->exited[rank];
        job->exited[rank] = true;
    }
    job->failed_by_rank |= job->state < STOPPING;
    fail_with_term(job, &(struct error){STATUS_FAILURE, xstrdup(report)});
    host_is_gone(job, host, HOST_LOST);
}

/* ---- What hosts say ---- */

static void run(struct job *job)
{
    job->state = RUNNING;
    job->started_at = loop_now();
    send_to_all(job, (struct message){.type = MSG_RUN});
    if (job->setup.timeout > 0) {
        timer_start(job->timeout, job->setup.timeout);
        console_limit_patience(job->setup.console, job->setup.timeout + job->setup.grace.usual);
    }
    streams_start_input(job->streams);
}

static void on_ready(struct job *job, size_t host)
{
    if (job->state != PREPARING || job->hosts[host] != HOST_PREPARING)
        return;
    job->hosts[host] = HOST_READY;
    if (++job->ready == job->setup.plan->host_count)
        run(job);
    job->setup.changed(job->setup.arg);
}

static void on_rank_ended(struct job *job, size_t host, const struct message *message)
{
    const struct plan *plan = job->setup.plan;
    uint32_t rank = message->type == MSG_EXIT ? message->exit.rank : message->failure.rank;
    struct error failure = {0};

    if (job->state != RUNNING || rank >= plan->size || plan_host_of(plan, rank) != host
        || job->exited[rank])
        return;
    job->exited[rank] = true;
    job->exited_count++;
    if (verdict_on_rank(message, name_of(job, host), loop_now() - job->started_at, &failure) < 0) {
        job->failed_by_rank = true;
        fail_with_term(job, &failure);
    } else if (job->exited_count == plan->size) {
        job->state = ENDING;
        timer_stop(job->timeout);
        await_confirmation(job, 0);
        send_to_all(job, (struct message){.type = MSG_END});
    }
}

/* It signals every process at once, so we may have blamed a rank or our caller already. */
static void on_schedulers_signal(struct job *job, size_t host, const struct error *reason,
                                 int number)
{
    const struct grace *grace = &job->setup.grace;
    struct stop stop = {number, SCHEDULER_SKEW_SECONDS,
                        number == SIGTERM ? grace->after_schedulers_term : grace->usual};
    struct message sooner = stop_message(stop);

    if (fail(job, reason, stop))
        return;
    send_to(job, host, &sooner);
    if (job->failure.status == reason->status)
        error_store(&job->failure, reason->status, xstrdup(reason->text));
}

static void on_agent_signalled(struct job *job, size_t host, int number)
{
    struct error reason = {0};

    verdict_on_agent_signal(number, name_of(job, host), job->setup.share.scheduled, &reason);
    if (job->setup.share.scheduled)
        on_schedulers_signal(job, host, &reason, number);
    else
        job_stop(job, &reason, number);
    error_clear(&reason);
}

static void on_failed(struct job *job, size_t host, const struct message *message)
{
    uint32_t code = message->failure.code;
    struct error failure = {0};

    (void)error_set_status(&failure, code > 0 && code < 256 ? (int)code : STATUS_FAILURE,
                           "on %s: %s", name_of(job, host), message->failure.text);
    if (job->state == STOPPING) {
        error_clear(&failure);
        return;
    }
    fail_with_term(job, &failure);
    job->stopped = 0; /* how many had started is not known */
}

void job_message(struct job *job, size_t host, const struct message *message)
{
    if (job->state == OVER || job->hosts[host] >= HOST_DONE)
        return;
    switch (message->type) {
    case MSG_READY:
        on_ready(job, host);
        break;
    case MSG_EXIT:
    case MSG_ABORT:
        on_rank_ended(job, host, message);
        break;
    case MSG_FAILED:
        on_failed(job, host, message);
        break;
    case MSG_SIGNALLED:
        on_agent_signalled(job, host, (int)message->signal.number);
        break;
    case MSG_DONE:
        if (job->state >= ENDING)
            host_is_gone(job, host, HOST_DONE);
        break;
    case MSG_NOTE:
        console_say(job->setup.console, message->note.verbose ? LEVEL_DETAIL : LEVEL_NOTICE,
                    "on %s: %s", name_of(job, host), message->note.text);
        break;
    case MSG_OUTPUT:
    case MSG_INPUT_CREDIT:
        streams_message(job->streams, host, message);
        break;
    case MSG_FENCE:
    case MSG_MODEX_ASK:
    case MSG_MODEX_REPLY:
        collectives_message(job->collectives, host, message);
        break;
    default:
        break;
    }
}

/* ---- The launcher's view ---- */

static void send_shares(struct job *job)
{
    const struct plan *plan = job->setup.plan;
    struct job_share *common = &job->setup.share;

    common->whole_lines = plan->size > 1 || job->setup.tag_output;
    common->grace_ms = (uint32_t)(job->setup.grace.usual * 1000);

    struct shares *shares = shares_create(common, plan);
    for (size_t host = 0; host < plan->host_count; host++) {
        struct message message = shares_message(shares, host);
        send_to(job, host, &message);
    }
    shares_destroy(shares);
}

struct job *job_start(const struct job_setup *setup)
{
    struct job *job = xcalloc(1, sizeof(*job));

    job->setup = *setup;
    job->hosts = xcalloc(setup->plan->host_count, sizeof(*job->hosts));
    job->exited = xcalloc(setup->plan->size, sizeof(*job->exited));
    job->timeout = timer_new(setup->loop, timed_out, job);
    job->confirmation = timer_new(setup->loop, confirmation_is_late, job);
    job->collectives = collectives_create(setup->plan, send_to, job);
    job->streams = streams_create(
        &(struct streams_setup){setup->loop, setup->console, setup->plan, setup->share.stdin_rank,
                                setup->tag_output, send_to, fail_with_term, job});
    send_shares(job);
    return job;
}

void job_destroy(struct job *job)
{
    if (!job)
        return;
    streams_destroy(job->streams);
    collectives_destroy(job->collectives);
    timer_destroy(job->timeout);
    timer_destroy(job->confirmation);
    error_clear(&job->failure);
    free(job->hosts);
    free(job->exited);
    free(job);
}

void job_console_changed(struct job *job)
{
    streams_give_credit(job->streams);
}

void job_signal(struct job *job, int number)
{
    send_to_all(job, (struct message){.type = MSG_SIGNAL, .signal = {.number = (uint32_t)number}});
}

bool job_awaits(const struct job *job, size_t host)
{
    return job->hosts[host] == HOST_PREPARING;
}

bool job_is_starting(const struct job *job)
{
    return job->state == PREPARING;
}

bool job_is_over(const struct job *job)
{
    return job->state == OVER;
}

bool job_was_confirmed(const struct job *job)
{
    return job->gone == job->setup.plan->host_count;
}

int job_outcome(const struct job *job, struct error *err)
{
    struct strv silent = {0};
    struct buf report = {0};

    for (size_t host = 0; host < job->setup.plan->host_count; host++)
        if (job->hosts[host] < HOST_DONE || (job->hosts[host] == HOST_LOST && job->started_at))
            strv_add(&silent, name_of(job, host));
    if (job->failure.text)
        buf_printf(&report, "%s", job->failure.text);
    if (job->stopped && job->failed_by_rank && job->stopped == 1)
        buf_printf(&report, "; stopped the other rank");
    else if (job->stopped)
        buf_printf(&report, "; stopped %s%u rank%s", job->failed_by_rank ? "the other " : "",
                   job->stopped, text_plural(job->stopped));
    if (silent.count) {
        char *names = hostlist_fold(&silent);
        buf_printf(&report, "%s%s did not confirm that nothing is left there",
                   report.size ? "; " : "", names);
        free(names);
    }
    strv_clear(&silent);
    if (!report.size)
        return 0;
    error_store(err, job->failure.text ? job->failure.status : STATUS_FAILURE,
                buf_take_string(&report));
    return -1;
}
