/* hostlist.c - host names in Slurm's range notation */
#include "base/hostlist.h"

#include "base/buf.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DIGITS 18
#define MAX_NAME 255

struct range {
    unsigned long long low, high;
    int width;
};

size_t hostlist_element_length(const char *list)
{
    bool inside = false;
    size_t length = 0;

    for (; list[length] && (inside || list[length] != ','); length++)
        if (list[length] == '[' || list[length] == ']')
            inside = list[length] == '[';
    return length;
}

/* Returns the number of digits, or 0 if there is no usable number. */
static int take_number(const char **cursor, unsigned long long *value)
{
    size_t digits = strspn(*cursor, "0123456789");

    *value = strtoull(*cursor, NULL, 10);
    *cursor += digits;
    return digits <= MAX_DIGITS ? (int)digits : 0;
}

static int take_range(const char **cursor, struct range *range, struct error *err)
{
    range->width = take_number(cursor, &range->low);
    range->high = range->low;

    bool valid = range->width > 0;
    if (valid && **cursor == '-') {
        ++*cursor;
        valid = take_number(cursor, &range->high) > 0;
    }
    if (!valid || (**cursor != ',' && **cursor != ']'))
        return error_set(err, "a range must look like [1-4,7]");
    if (range->high < range->low)
        return error_set(err, "the range %llu-%llu runs backwards", range->low, range->high);
    return 0;
}

/* Replace each stem by one name for each number between the brackets at the cursor. */
static int multiply(struct strv *stems, const char **cursor, struct error *err)
{
    struct strv names = {0};
    const char *open = *cursor;
    struct range range = {0};
    int result = 0;

    for (size_t i = 0; i < stems->count && result == 0; i++) {
        for (*cursor = open; result == 0 && **cursor != ']';) {
            ++*cursor;
            result = take_range(cursor, &range, err);
            if (result == 0 && range.high - range.low >= MAX_HOSTS - names.count)
                result = error_set(err, "it names more than %d hosts", MAX_HOSTS);
            for (unsigned long long n = range.low; result == 0 && n <= range.high; n++)
                strv_add_owned(&names, xformat("%s%0*llu", stems->items[i], range.width, n));
        }
    }
    strv_clear(stems);
    *stems = names;
    return result;
}

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '.' || c == '_';
}

static int expand_element(const char *cursor, const char *end, struct strv *names,
                          struct error *err)
{
    if (cursor == end)
        return error_set(err, "a name is empty");
    if (*cursor == '-')
        return error_set(err, "a name cannot start with '-'");

    strv_add(names, "");
    while (cursor < end) {
        int length = 0;
        while (length <= MAX_NAME && is_name_character(cursor[length]))
            length++;
        for (size_t i = 0; length && i < names->count; i++) {
            char *longer = xformat("%s%.*s", names->items[i], length, cursor);
            free(names->items[i]);
            names->items[i] = longer;
        }
        if (length)
            cursor += length;
        else if (*cursor != '[')
            return error_set(err, "a name cannot contain '%c'", *cursor);
        else if (multiply(names, &cursor, err) < 0)
            return -1;
        else
            cursor++;
        if (names->count && strlen(names->items[0]) > MAX_NAME)
            return error_set(err, "a name is longer than %d bytes", MAX_NAME);
    }
    return 0;
}

int hostlist_expand(const char *list, struct strv *names, struct error *err)
{
    for (const char *cursor = list;; cursor++) {
        struct strv some = {0};
        const char *end = cursor + hostlist_element_length(cursor);
        int result = expand_element(cursor, end, &some, err);

        if (result == 0 && names->count + some.count > MAX_HOSTS)
            result = error_set(err, "it names more than %d hosts", MAX_HOSTS);
        if (result == 0)
            strv_add_all(names, strv_array(&some));
        strv_clear(&some);
        if (result < 0)
            return error_prefix(err, "bad host list '%s'", list);
        if (!*end)
            return 0;
        cursor = end;
    }
}

/* The length of the name without its final number. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name);
    size_t stem = length;

    while (stem && length - stem < MAX_DIGITS && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return stem;
}

static bool same_stem(const char *a, const char *b, size_t stem)
{
    return a[stem] && stem_length(b) == stem && b[stem] && strncmp(a, b, stem) == 0;
}

static bool follows(const char *number, const char *next)
{
    char expected[MAX_DIGITS + 3];

    snprintf(expected, sizeof(expected), "%0*llu", (int)strlen(number),
             strtoull(number, NULL, 10) + 1);
    return strcmp(expected, next) == 0;
}

static void fold_numbers(struct buf *out, char *const *names, size_t count, size_t stem)
{
    buf_printf(out, "%.*s[", (int)stem, names[0]);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && follows(names[last] + stem, names[last + 1] + stem))
            last++;
        buf_printf(out, "%s%s", first ? "," : "", names[first] + stem);
        if (last > first)
            buf_printf(out, "-%s", names[last] + stem);
    }
    buf_printf(out, "]");
}

char *hostlist_fold(const struct strv *names)
{
    struct buf out = {0};

    for (size_t first = 0, end = 1; first < names->count; first = end++) {
        const char *name = names->items[first];
        size_t stem = stem_length(name);

        while (end < names->count && same_stem(name, names->items[end], stem))
            end++;
        buf_printf(&out, "%s%s", first ? "," : "", end - first == 1 ? name : "");
        if (end - first > 1)
            fold_numbers(&out, names->items + first, end - first, stem);
    }
    return buf_take_string(&out);
}
