/* fuzz.c - helpers for the harnesses */
#include "fuzz.h"

#include "base/textfile.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *file, int line, const char *property)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
    abort();
}

bool fuzz_outcome(bool ok, struct error *err)
{
    REQUIRE(ok ? !err->text : err->text && *err->text && err->status == STATUS_FAILURE);
    error_clear(err);
    return ok;
}

char *fuzz_string(const char *data, size_t size)
{
    return xstrndup(size ? data : "", size);
}

char *fuzz_text(const char *data, size_t size)
{
    struct buf bytes = {0};
    struct error err = {0};

    buf_append(&bytes, data, size);

    char *text = textfile_decode(&bytes, "input", &err);
    fuzz_outcome(text, &err);
    REQUIRE(bytes.size == 0);
    return text;
}

const char *fuzz_file(const void *data, size_t size)
{
    static int fd = -1;
    static char *path;

    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        path = xformat("/proc/self/fd/%d", fd);
    }
    REQUIRE(ftruncate(fd, (off_t)size) == 0);
    REQUIRE(!size || pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}

void fuzz_require_same(const struct strv *a, const struct strv *b)
{
    REQUIRE(a->count == b->count);
    for (size_t i = 0; i < a->count; i++)
        REQUIRE(strcmp(a->items[i], b->items[i]) == 0);
}
