/* alloc.c - allocation that does not fail */
#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *xchecked(void *pointer)
{
    if (!pointer) {
        fputs("pmlaunch: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xcalloc(size_t count, size_t size)
{
    return xchecked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return xchecked(reallocarray(old, count ? count : 1, size));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xreallocarray(NULL, size, 1);

    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return xchecked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return xchecked(strndup(text, length));
}

char *xvformat(const char *format, va_list args)
{
    char *text = NULL;

    return xchecked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);
    return text;
}
