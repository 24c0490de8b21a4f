/* streams.h - a job's output and input at the head, and the credit that bounds them */
#pragma once

#include "head/collective.h"
#include "head/console.h"

struct streams;

struct streams_setup {
    struct loop *loop;
    struct console *console;
    const struct plan *plan;
    uint32_t stdin_rank;
    bool tag, only_errors; /* the second sends all output to standard error */
    collective_send_fn *send;
    void (*failed)(void *arg, struct error *failure); /* takes over the failure */
    void *arg;
};

struct streams *streams_create(const struct streams_setup *setup);
void streams_destroy(struct streams *streams);

void streams_start_input(struct streams *streams);

/* MSG_OUTPUT or MSG_INPUT_CREDIT. */
void streams_message(struct streams *streams, size_t host, const struct message *message);

/* The console may have room again. */
void streams_give_credit(struct streams *streams);

/* Whether output has come, or been held back, since the last call. */
bool streams_were_busy(struct streams *streams);
