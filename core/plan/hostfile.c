/* hostfile.c - host files, as mpirun, Hydra and PBS write them
 *
 * A line is hosts as -H takes them, and then any of slots=, max_slots=, port= and user=.
 */
#include "plan/hostfile.h"

#include "base/hostlist.h"
#include "base/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"

static int take_word(struct mention *line, unsigned *max_slots, char *word, struct error *err)
{
    char *value = strchr(word, '=');

    if (!value)
        return error_set(err,
                         "expected slots=, port= or user=, not '%s'; put each host on a "
                         "line of its own",
                         word);
    *value++ = '\0';

    unsigned *number = strcasecmp(word, "slots") == 0       ? &line->slots
                       : strcasecmp(word, "max_slots") == 0 ? max_slots
                       : strcasecmp(word, "max-slots") == 0 ? max_slots
                       : strcasecmp(word, "port") == 0      ? &line->port
                                                            : NULL;
    if (!number && strcasecmp(word, "user") != 0)
        return error_set(err, "unknown keyword '%s'; use slots, max_slots, port or user", word);
    if (number ? *number != 0 : line->user != NULL)
        return error_set(err, "%s is given twice", word);
    if (!number)
        line->user = value;
    else if (text_to_number(value, 1, number == &line->port ? UINT16_MAX : MAX_RANKS, number, err))
        return error_prefix(err, "bad %s", word);
    return 0;
}

/* Drop the blanks around each '=' and after each ','. */
static void close_up(char *line)
{
    char *out = line;

    while (*line) {
        size_t blanks = strspn(line, BLANKS);
        if (blanks && (line[blanks] == '=' || (out[-1] == '=' || out[-1] == ',')))
            line += blanks;
        else
            *out++ = *line++;
    }
    *out = '\0';
}

/* `text` is trimmed and not empty. */
static int take_line(char *text, struct hosts *hosts, struct error *err)
{
    struct mention line = {.per_core = true};
    struct strv words = {0};
    unsigned max_slots = 0;
    int result = 0;

    close_up(text);
    strv_add_split(&words, text, BLANKS);
    for (size_t i = 1; result == 0 && i < words.count; i++)
        result = take_word(&line, &max_slots, words.items[i], err);
    if (result == 0 && max_slots && max_slots < line.slots)
        result = error_set(err, "max_slots is less than slots");
    if (!line.slots)
        line.slots = max_slots;
    if (result == 0)
        result = hosts_parse_with(hosts, words.items[0], &line, err);
    strv_clear(&words);
    return result;
}

int hostfile_parse(const char *text, const char *source, struct hosts *hosts, struct error *err)
{
    bool has_hosts = false;

    for (unsigned number = 1; *text; number++) {
        char *copy = xstrndup(text, strcspn(text, "#\n"));
        text_plain_spaces(copy);

        char *line = text_trim(copy);
        has_hosts |= *line != '\0';
        int result = *line ? take_line(line, hosts, err) : 0;
        free(copy);
        if (result < 0)
            return error_prefix(err, "%s:%u", source, number);
        text += strcspn(text, "\n");
        text += *text != '\0';
    }
    return has_hosts ? 0 : error_set(err, "%s names no host", source);
}
