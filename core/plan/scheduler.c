/* scheduler.c - the hosts that PBS, LSF or Grid Engine lists in a job's environment */
#include "plan/scheduler.h"

#include "base/env.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/textfile.h"

#include <stdlib.h>
#include <string.h>

enum layout {
    SLOT_A_LINE, /* a file with a host's name once for each slot */
    HOST_A_LINE, /* a file of names and counts, with more words after them */
    PAIRS,       /* the variable itself holds names and counts */
};

static const struct source {
    const char *variable;
    enum layout layout;
} sources[] = {
    {"PBS_NODEFILE", SLOT_A_LINE},
    {"LSB_DJOB_HOSTFILE", SLOT_A_LINE},
    {"LSB_MCPU_HOSTS", PAIRS},
    {"PE_HOSTFILE", HOST_A_LINE},
};

static int add(struct hosts *hosts, const char *name, const char *slots, struct error *err)
{
    struct mention said = {0};

    if (!slots)
        return error_set(err, "%s has no count of slots", name);
    if (text_to_number(slots, 1, MAX_RANKS, &said.slots, err) < 0)
        return error_prefix(err, "bad slots for %s", name);
    return hosts_parse_with(hosts, name, &said, err);
}

static int add_line(struct hosts *hosts, const char *line, enum layout layout, struct error *err)
{
    struct strv words = {0};
    int result = 0;

    strv_add_split(&words, line, " \t");

    const char *const *word = strv_array(&words);
    if (layout == SLOT_A_LINE && words.count > 1)
        result = error_set(err, "expected one name, not '%s'", line);
    for (size_t i = 0; result == 0 && i < words.count && (i == 0 || layout == PAIRS); i += 2)
        result = add(hosts, word[i], layout == SLOT_A_LINE ? "1" : word[i + 1], err);
    strv_clear(&words);
    return result;
}

static int add_all(struct hosts *hosts, const char *value, enum layout layout, struct error *err)
{
    char *text = layout == PAIRS ? xstrdup(value) : textfile_read(value, err);
    int result = text ? 0 : -1;

    for (char *rest = text, *line; result == 0 && (line = strsep(&rest, "\n"));)
        result = add_line(hosts, line, layout, err);
    free(text);
    return result == 0 && !hosts->count ? error_set(err, "it names no host") : result;
}

int scheduler_hosts(const char *const *env, struct hosts *hosts, struct error *err)
{
    if (env_get(env, "PMLAUNCH_RANK"))
        return 0;
    for (const struct source *each = sources; each < sources + COUNT_OF(sources); each++) {
        const char *value = env_get(env, each->variable);
        if (!value || !*value)
            continue;
        if (add_all(hosts, value, each->layout, err) < 0)
            return error_set(err, "%s: %s; unset it, or name the hosts with -H", each->variable,
                             err->text);
        break;
    }
    return 0;
}
