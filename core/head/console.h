/* console.h - our standard output and error: the ranks' output, and our own words */
#pragma once

#include "base/loop.h"
#include "link/message.h"

struct console;

enum level {
    LEVEL_ERROR = -1, /* always shown */
    LEVEL_NOTICE,     /* unless -q */
    LEVEL_DETAIL,     /* with -v */
};

/* `progress` is called from the loop when output has been written, or has failed. */
struct console *console_create(struct loop *loop, enum level shown, loop_fn *progress, void *arg);
void console_destroy(struct console *console);

PRINTF_LIKE(3) void console_say(struct console *console, enum level level, const char *format, ...);

/* Lines of different `writer`s never mix. `tag` may be NULL. */
void console_output(struct console *console, enum stream which, uint64_t writer, const char *tag,
                    struct bytes data);
void console_end_lines(struct console *console);

bool console_has_room(const struct console *console, enum stream which);
bool console_is_drained(const struct console *console);

/* Fails if output has been lost. */
int console_check(const struct console *console, struct error *err);

/* After this long, drop the output of a reader that takes nothing for some seconds. */
void console_limit_patience(struct console *console, double seconds);
