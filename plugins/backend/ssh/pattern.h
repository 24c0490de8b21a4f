/* pattern.h - OpenSSH's patterns for host names */
#pragma once

#include <stdbool.h>

/* Whether some pattern with * and ? matches, and none of those that start with !. */
bool matches_patterns(const char *text, const char *const *patterns);
