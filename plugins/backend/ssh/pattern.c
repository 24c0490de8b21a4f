/* pattern.c - OpenSSH's patterns for host names */
#include "pattern.h"

#include "words.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* A bracket stands for itself, as in [host]:port. */
static bool matches(const char *text, const char *pattern)
{
    char *escaped = must(calloc(2, strlen(pattern) + 1));

    for (char *end = escaped; *pattern; *end++ = *pattern++)
        if (strchr("[\\", *pattern))
            *end++ = '\\';

    bool found = fnmatch(escaped, text, 0) == 0;
    free(escaped);
    return found;
}

bool matches_patterns(const char *text, const char *const *patterns)
{
    bool found = false;

    for (; *patterns; patterns++) {
        if (**patterns == '!' && matches(text, *patterns + 1))
            return false;
        found = found || matches(text, *patterns);
    }
    return found;
}
