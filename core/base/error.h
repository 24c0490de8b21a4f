/* error.h - the one error convention
 *
 * A function that fails returns -1 or NULL, and fills its `struct error` where the cause is
 * known. Callers add context; the top prints it once. A zeroed struct is an empty error.
 */
#pragma once

#include "base/alloc.h"

/* The exit statuses that are ours, not a rank's. */
enum {
    STATUS_NOT_FINALIZED = 1,
    STATUS_TIMEOUT = 124,
    STATUS_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

struct error {
    int status;
    char *text;
};

/* These replace any earlier error, and evaluate to -1. Being macros, they show that to the
 * static analyzer.
 */
#define error_set(err, ...) error_set_status(err, STATUS_FAILURE, __VA_ARGS__)
#define error_set_status(err, status, ...) (error_store(err, status, xformat(__VA_ARGS__)), -1)
#define error_prefix(err, ...) (error_prepend(err, xformat(__VA_ARGS__)), -1)

/* Both take ownership of the text. */
void error_store(struct error *err, int status, char *text);
void error_prepend(struct error *err, char *context);

void error_clear(struct error *err);
