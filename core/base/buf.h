/* buf.h - a queue of bytes, contiguous in memory
 *
 * A zeroed struct is empty. `data` and `size` may be read; any call may move `data`.
 */
#pragma once

#include "base/alloc.h"

#include <sys/types.h>

struct buf {
    char *data;
    size_t size;
    char *block;
    size_t capacity;
};

void buf_clear(struct buf *buf);

/* Grow by `size` bytes, and return them for the caller to fill. */
char *buf_extend(struct buf *buf, size_t size);
void buf_append(struct buf *buf, const void *data, size_t size);
PRINTF_LIKE(2) void buf_printf(struct buf *buf, const char *format, ...);
void buf_consume(struct buf *buf, size_t size);

/* The contents as a string for the caller to free. Leaves the buffer empty. */
char *buf_take_string(struct buf *buf);

/* One read(2) of at most `limit` bytes onto the end. */
ssize_t buf_read(struct buf *buf, int fd, size_t limit);

/* Read to the end of the file. Fails with EFBIG once the buffer holds over `limit` bytes. */
int buf_read_all(struct buf *buf, int fd, size_t limit);

/* Write and consume what a non-blocking descriptor takes. A full one is no error. */
int buf_flush(struct buf *buf, int fd);
