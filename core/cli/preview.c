/* preview.c - the plan of --dry-run, as a table or as JSON */
#include "cli/preview.h"

#include "base/text.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define JSON_FORMAT 1
#define COLUMNS 6

/* ---- The table ---- */

static char *stated(unsigned number)
{
    return number ? xformat("%u", number) : xstrdup("-");
}

static void add_row(struct strv *cells, const struct plan_host *on)
{
    unsigned last = on->first_rank + on->ranks - 1;

    strv_add(cells, on->host->name);
    strv_add_owned(cells,
                   on->ranks == 1 ? xformat("%u", last) : xformat("%u-%u", on->first_rank, last));
    strv_add_owned(cells, stated(on->host->slots));
    strv_add_owned(cells, stated(on->host->cpus));
    strv_add_owned(cells, stated(on->host->gpus));
    strv_add_owned(cells, on->cpus.count
                              ? strv_join(&on->cpus, " | ")
                              : xstrdup(on->yield ? "none: more ranks than CPUs" : "none"));
}

static void append_aligned(struct buf *text, const struct strv *cells)
{
    size_t widths[COLUMNS] = {0};

    for (size_t i = 0; i < cells->count; i++)
        widths[i % COLUMNS] = MAX(widths[i % COLUMNS], strlen(cells->items[i]));
    for (size_t i = 0; i < cells->count; i++) {
        if (i % COLUMNS == COLUMNS - 1)
            buf_printf(text, "%s\n", cells->items[i]);
        else
            buf_printf(text, "%-*s  ", (int)widths[i % COLUMNS], cells->items[i]);
    }
}

char *preview_table(const struct config *config, const struct preview *preview)
{
    const struct plan *plan = preview->plan;
    unsigned size = plan ? plan->size : config->placement.ranks;
    char *command = strv_join(&config->argv, " ");
    struct buf text = {0};
    struct strv cells = {0};

    buf_printf(&text, "backend:   %s\ncommand:   %s\ndirectory: %s\n", preview->backend, command,
               preview->directory);
    free(command);
    if (size)
        buf_printf(&text, "ranks:     %u\n", size);
    if (!plan) {
        buf_printf(&text, "hosts:     those of an allocation, which a real run would request\n");
        return buf_take_string(&text);
    }
    buf_printf(&text, "\n");
    strv_add_split(&cells, "HOST RANKS SLOTS CPUS GPUS BINDING", " ");
    for (size_t host = 0; host < plan->host_count; host++)
        add_row(&cells, &plan->hosts[host]);
    append_aligned(&text, &cells);
    strv_clear(&cells);
    return buf_take_string(&text);
}

/* ---- JSON ---- */

/* JSON cannot hold bytes that are not UTF-8, so each becomes U+FFFD. */
static json_t *json_text(const char *text)
{
    json_t *whole = json_string(text);
    struct buf mended = {0};

    if (whole)
        return whole;
    while (*text) {
        size_t size = 1;
        json_t *character = NULL;
        while (size <= strnlen(text, 4) && !(character = json_stringn(text, size)))
            size++;
        buf_append(&mended, character ? text : "\xef\xbf\xbd", character ? size : 3);
        text += character ? size : 1;
        json_decref(character);
    }
    whole = json_stringn(mended.data, mended.size);
    buf_clear(&mended);
    return whole;
}

static json_t *json_stated(unsigned number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *json_texts(const struct strv *texts)
{
    json_t *array = json_array();

    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(array, json_text(texts->items[i]));
    return array;
}

static json_t *json_host(const struct plan_host *on)
{
    json_t *ranks = json_array();

    for (unsigned i = 0; i < on->ranks; i++)
        json_array_append_new(ranks, json_integer(on->first_rank + i));
    return json_pack("{so so so so so so}", "name", json_text(on->host->name), "slots",
                     json_stated(on->host->slots), "cpus", json_stated(on->host->cpus), "gpus",
                     json_stated(on->host->gpus), "ranks", ranks, "bindings",
                     on->cpus.count ? json_texts(&on->cpus) : json_null());
}

char *preview_json(const struct config *config, const struct preview *preview)
{
    const struct plan *plan = preview->plan;
    json_t *hosts = plan ? json_array() : json_null();

    for (size_t host = 0; plan && host < plan->host_count; host++)
        json_array_append_new(hosts, json_host(&plan->hosts[host]));

    json_t *root = xchecked(
        json_pack("{si so so sb so so so}", "format", JSON_FORMAT, "backend",
                  json_text(preview->backend), "command", json_texts(&config->argv), "shell",
                  config->use_shell, "directory", json_text(preview->directory), "size",
                  json_stated(plan ? plan->size : config->placement.ranks), "hosts", hosts));
    char *bare = xchecked(json_dumps(root, JSON_COMPACT));
    char *text = xformat("%s\n", bare);
    free(bare);
    json_decref(root);
    return text;
}
