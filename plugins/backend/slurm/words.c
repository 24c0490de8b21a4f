/* words.c - lists of strings for command lines and environments */
#include "words.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must(void *allocated)
{
    if (!allocated) {
        fputs("pmlaunch: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void words_add(struct words *words, const char *format, ...)
{
    char *word = NULL;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&word, format, args);
    va_end(args);
    words->items = must(reallocarray(words->items, words->count + 2, sizeof(char *)));
    words->items[words->count++] = must(length < 0 ? NULL : word);
    words->items[words->count] = NULL;
}

void words_add_split(struct words *words, const char *text)
{
    while (text && *(text += strspn(text, " \t"))) {
        int length = (int)strcspn(text, " \t");
        words_add(words, "%.*s", length, text);
        text += length;
    }
}

void words_add_hosts(struct words *words, const char *option,
                     const struct pmlaunch_host *const *hosts, size_t count)
{
    char *list = NULL;
    size_t size = 0;
    FILE *stream = must(open_memstream(&list, &size));

    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%s", i ? "," : "", hosts[i]->name);
    fclose(stream);
    words_add(words, "%s%s", option, (char *)must(list));
    free(list);
}

const char *const *words_array(const struct words *words)
{
    static const char *const empty[] = {NULL};

    return words->items ? (const char *const *)words->items : empty;
}

void words_clear(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}
