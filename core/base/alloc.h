/* alloc.h - allocation that does not fail
 *
 * Sizes that come from outside are bounded before they get here, so running out of memory
 * aborts. The agents then see their link close, and clean their hosts.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *xformat(const char *format, ...);
NEVER_NULL __attribute__((format(printf, 1, 0))) char *xvformat(const char *format, va_list args);

/* For library objects whose constructors fail only for lack of memory. */
NEVER_NULL void *xchecked(void *pointer);
