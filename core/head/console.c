/* console.c - our standard output and error: the ranks' output, and our own words */
#include "head/console.h"

#include "head/lines.h"
#include "head/sink.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOM ((size_t)256 << 10)
#define STALL_SECONDS 3.0
#define OUR_OWN_WORDS UINT64_MAX

struct outlet {
    struct sink *sink;
    struct lines lines;
    struct sink_state last_seen;
};

struct console {
    enum level shown;
    struct outlet outlets[STREAM_COUNT];
    size_t count; /* 1 if both streams are the same file, where their lines must not mix */
    struct buf merged;
    struct timer *patience;
};

static bool is_same_file(int a, int b)
{
    struct stat first;
    struct stat second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev
           && first.st_ino == second.st_ino;
}

static size_t outlet_of(const struct console *console, enum stream which)
{
    return console->count == 1 ? 0 : which;
}

static void check_for_stalls(void *arg)
{
    struct console *console = arg;

    for (size_t i = 0; i < console->count; i++) {
        struct outlet *outlet = &console->outlets[i];
        struct sink_state now = sink_state(outlet->sink);
        if (outlet->last_seen.backlog && now.written == outlet->last_seen.written)
            sink_abandon(outlet->sink);
        outlet->last_seen = now;
    }
    timer_start(console->patience, STALL_SECONDS);
}

struct console *console_create(struct loop *loop, enum level shown, loop_fn *progress, void *arg)
{
    struct console *console = xcalloc(1, sizeof(*console));

    console->shown = shown;
    console->count = is_same_file(STDOUT_FILENO, STDERR_FILENO) ? 1 : STREAM_COUNT;
    for (size_t i = 0; i < console->count; i++)
        console->outlets[i].sink = sink_create(loop, STDOUT_FILENO + (int)i, progress, arg);
    console->patience = timer_new(loop, check_for_stalls, console);
    return console;
}

void console_destroy(struct console *console)
{
    if (!console)
        return;
    for (size_t i = 0; i < console->count; i++)
        sink_destroy(console->outlets[i].sink);
    timer_destroy(console->patience);
    buf_clear(&console->merged);
    free(console);
}

static void write_merged(struct console *console, struct outlet *outlet)
{
    if (console->merged.size)
        sink_write(outlet->sink, console->merged.data, console->merged.size);
    buf_consume(&console->merged, console->merged.size);
}

void console_output(struct console *console, enum stream which, uint64_t writer, const char *tag,
                    struct bytes data)
{
    struct outlet *outlet = &console->outlets[outlet_of(console, which)];

    lines_merge(&outlet->lines, writer, tag, data, &console->merged);
    write_merged(console, outlet);
}

void console_end_lines(struct console *console)
{
    for (size_t i = 0; i < console->count; i++) {
        lines_close(&console->outlets[i].lines, &console->merged);
        write_merged(console, &console->outlets[i]);
    }
}

void console_say(struct console *console, enum level level, const char *format, ...)
{
    va_list args;

    if (level > console->shown)
        return;
    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);

    char *line = xformat("%s\n", text);
    console_output(console, STREAM_ERR, OUR_OWN_WORDS,
                   "pmlaunch: ", (struct bytes){line, strlen(line)});
    free(line);
    free(text);
}

bool console_has_room(const struct console *console, enum stream which)
{
    return sink_state(console->outlets[outlet_of(console, which)].sink).backlog < ROOM;
}

bool console_is_drained(const struct console *console)
{
    for (size_t i = 0; i < console->count; i++)
        if (sink_state(console->outlets[i].sink).backlog)
            return false;
    return true;
}

int console_check(const struct console *console, struct error *err)
{
    for (size_t i = 0; i < console->count; i++) {
        int failure = sink_state(console->outlets[i].sink).failure;
        if (failure)
            return error_set_status(
                err, failure == EPIPE ? STATUS_SIGNAL_BASE + SIGPIPE : STATUS_FAILURE,
                "cannot write to standard %s: %s", i == STREAM_OUT ? "output" : "error",
                failure == ECANCELED ? "nothing reads it" : strerror(failure));
    }
    return 0;
}

void console_limit_patience(struct console *console, double seconds)
{
    timer_start(console->patience, seconds);
}
