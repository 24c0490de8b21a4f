/* buf.c - a queue of bytes, contiguous in memory */
#include "base/buf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void buf_clear(struct buf *buf)
{
    free(buf->block);
    *buf = (struct buf){0};
}

/* Sliding down only when that frees as much as it copies keeps appends amortized O(1). */
static void make_room(struct buf *buf, size_t size)
{
    size_t offset = buf->block ? (size_t)(buf->data - buf->block) : 0;

    if (buf->block && offset + buf->size + size <= buf->capacity)
        return;
    if (buf->block && offset >= buf->size && buf->size + size <= buf->capacity) {
        buf->data = memmove(buf->block, buf->data, buf->size);
        return;
    }
    buf->capacity = 2 * buf->size + size + 64;
    char *block = xreallocarray(NULL, buf->capacity, 1);
    if (buf->block)
        memcpy(block, buf->data, buf->size);
    free(buf->block);
    buf->data = buf->block = block;
}

char *buf_extend(struct buf *buf, size_t size)
{
    make_room(buf, size);
    buf->size += size;
    return buf->data + buf->size - size;
}

void buf_append(struct buf *buf, const void *data, size_t size)
{
    if (size)
        memcpy(buf_extend(buf, size), data, size);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);
    buf_append(buf, text, strlen(text));
    free(text);
}

void buf_consume(struct buf *buf, size_t size)
{
    buf->size -= size;
    buf->data = buf->size ? buf->data + size : buf->block;
}

char *buf_take_string(struct buf *buf)
{
    char *text = xstrndup(buf->size ? buf->data : "", buf->size);

    buf_clear(buf);
    return text;
}

ssize_t buf_read(struct buf *buf, int fd, size_t limit)
{
    make_room(buf, limit);
    ssize_t got = read(fd, buf->data + buf->size, limit);
    if (got > 0)
        buf->size += (size_t)got;
    return got;
}

int buf_read_all(struct buf *buf, int fd, size_t limit)
{
    while (buf->size <= limit) {
        ssize_t got = buf_read(buf, fd, 16384);
        if (got <= 0)
            return (int)got;
    }
    errno = EFBIG;
    return -1;
}

int buf_flush(struct buf *buf, int fd)
{
    while (buf->size) {
        ssize_t sent = write(fd, buf->data, buf->size);
        if (sent < 0)
            return errno == EAGAIN ? 0 : -1;
        buf_consume(buf, (size_t)sent);
    }
    return 0;
}
