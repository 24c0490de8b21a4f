/* unit.h - what every unit test includes */
#pragma once

/* cmocka needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Takes ownership of `actual`. */
static inline void assert_text(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    free(actual);
}

/* Clears the error. */
static inline void assert_error(struct error *err, const char *part)
{
    if (!err->text || !strstr(err->text, part))
        fail_msg("'%s' lacks '%s'", err->text ? err->text : "(no error)", part);
    error_clear(err);
}
