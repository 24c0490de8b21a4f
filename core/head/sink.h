/* sink.h - write to our standard output or error without ever blocking the loop
 *
 * Those descriptors are shared with other processes, so they cannot be made non-blocking. A
 * thread writes instead, and starts with the first byte.
 */
#pragma once

#include "base/loop.h"

#include <stdint.h>

struct sink;

struct sink_state {
    size_t backlog;
    uint64_t written;
    int failure; /* an errno; from then on everything is dropped */
};

/* `progress` is called from the loop after the state has changed. */
struct sink *sink_create(struct loop *loop, int fd, loop_fn *progress, void *arg);
void sink_destroy(struct sink *sink);

void sink_write(struct sink *sink, const char *data, size_t size);
struct sink_state sink_state(struct sink *sink);

/* Give up on the reader: fail with ECANCELED. */
void sink_abandon(struct sink *sink);
