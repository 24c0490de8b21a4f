/* fuzz.h - what a harness defines, and what it may use
 *
 * A harness runs under libFuzzer (libfuzzer.c), and as a unit test (driver.c).
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* ---- Defined by each harness ---- */

/* Offer each seed to fuzz_seed. An input that once showed a fault stays as a seed. */
void fuzz_seeds(void);

/* Try one input, and keep nothing of it. */
void fuzz_one(const char *data, size_t size);

/* ---- Defined by each driver ---- */

void fuzz_seed(const void *data, size_t size);

/* ---- Helpers ---- */

#define SEED(literal) fuzz_seed(literal, sizeof(literal) - 1)
#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

_Noreturn void fuzz_fail(const char *file, int line, const char *property);

/* A failure has a message, and a success has none. Clears the error, and returns `ok`. */
bool fuzz_outcome(bool ok, struct error *err);

/* The input up to its first NUL, for the caller to free. */
char *fuzz_string(const char *data, size_t size);

/* The input as textfile_read would give it, for the caller to free; or NULL if it is refused. */
char *fuzz_text(const char *data, size_t size);

/* The path of a file in memory that holds these bytes until the next call. */
const char *fuzz_file(const void *data, size_t size);

void fuzz_require_same(const struct strv *a, const struct strv *b);
