/* lines.c - merge many writers' output into one file without mixing their lines */
#include "head/lines.h"

#include <string.h>

void lines_close(struct lines *lines, struct buf *out)
{
    if (lines->open)
        buf_append(out, "\n", 1);
    lines->open = false;
}

static size_t first_line(struct bytes data)
{
    for (size_t i = 0; i < data.size; i++)
        if (data.data[i] == '\n' || data.data[i] == '\r')
            return i + 1;
    return data.size;
}

void lines_merge(struct lines *lines, uint64_t writer, const char *tag, struct bytes data,
                 struct buf *out)
{
    if (data.size && writer != lines->writer) {
        lines_close(lines, out);
        *lines = (struct lines){.writer = writer};
    }
    while (data.size) {
        size_t size = tag ? first_line(data) : data.size;
        char last = data.data[size - 1];
        bool ends_crlf = lines->after_carriage_return && data.data[0] == '\n';

        if (tag && !lines->open && !ends_crlf)
            buf_append(out, tag, strlen(tag));
        buf_append(out, data.data, size);
        lines->open = last != '\n' && last != '\r';
        lines->after_carriage_return = last == '\r';
        data = (struct bytes){data.data + size, data.size - size};
    }
}
