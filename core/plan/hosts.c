/* hosts.c - the hosts that a launch may use */
#include "plan/hosts.h"

#include "base/hostlist.h"
#include "base/text.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct host *)a)->name, ((const struct host *)b)->name);
}

static void host_destroy(void *item)
{
    struct host *host = item;

    free(host->name);
    free(host->user);
    free(host);
}

void hosts_clear(struct hosts *hosts)
{
    tdestroy(hosts->by_name, host_destroy);
    free(hosts->items);
    *hosts = (struct hosts){0};
}

struct host *hosts_find(const struct hosts *hosts, const char *name)
{
    struct host **found =
        tfind(&(struct host){.name = (char *)name}, &hosts->by_name, compare_names);

    return found ? *found : NULL;
}

struct host *hosts_add(struct hosts *hosts, const char *name)
{
    struct host *host = hosts_find(hosts, name);

    if (host)
        return host;
    host = xcalloc(1, sizeof(*host));
    host->name = xstrdup(name);
    xchecked(tsearch(host, &hosts->by_name, compare_names));
    if ((hosts->count & (hosts->count - 1)) == 0) /* a power of two, or none */
        hosts->items = xreallocarray(hosts->items, 2 * hosts->count, sizeof(struct host *));
    return hosts->items[hosts->count++] = host;
}

static int mention(struct hosts *hosts, const char *name, const char *user, unsigned slots,
                   struct error *err)
{
    if (hosts->count == MAX_HOSTS && !hosts_find(hosts, name))
        return error_set(err, "more than %d hosts", MAX_HOSTS);

    struct host *host = hosts_add(hosts, name);
    if (user && host->user && strcmp(user, host->user) != 0)
        return error_set(err, "%s is listed for both %s and %s", name, host->user, user);
    if (user && !host->user)
        host->user = xstrdup(user);
    host->share = MIN(host->share + MAX(slots, 1), MAX_RANKS);
    if (slots || host->slots)
        host->slots = host->share;
    return 0;
}

static int parse_element(struct hosts *hosts, char *text, struct error *err)
{
    char *at = strrchr(text, '@');
    char *list = at ? at + 1 : text;
    char *colon = strrchr(list, ':');
    struct strv names = {0};
    unsigned slots = 0;

    if (at == text)
        return error_set(err, "the user is missing in '%s'", text);
    if (at)
        *at = '\0';
    if (colon)
        *colon = '\0';
    if (colon && text_to_number(colon + 1, 1, MAX_RANKS, &slots, err) < 0)
        return error_prefix(err, "bad slots for %s", list);

    int result = hostlist_expand(list, &names, err);
    for (size_t i = 0; result == 0 && i < names.count; i++)
        result = mention(hosts, names.items[i], at ? text : NULL, slots, err);
    strv_clear(&names);
    return result;
}

int hosts_parse(struct hosts *hosts, const char *list, struct error *err)
{
    for (;; list++) {
        size_t length = hostlist_element_length(list);
        char *element = xstrndup(list, length);
        int result = parse_element(hosts, text_trim(element), err);

        free(element);
        list += length;
        if (result < 0 || !*list)
            return result;
    }
}

int hosts_choose_from(struct hosts *chosen, const struct hosts *allocation, struct error *err)
{
    for (size_t i = 0; i < chosen->count; i++) {
        struct host *host = chosen->items[i];
        const struct host *granted = hosts_find(allocation, host->name);

        if (!granted) {
            char *names = hosts_describe(allocation, allocation->count);
            (void)error_set(err, "%s is not in the allocation, which has %s", host->name, names);
            free(names);
            return -1;
        }
        if (granted->slots && (!host->slots || granted->slots < host->slots))
            host->slots = granted->slots;
        host->cpus = granted->cpus;
        host->gpus = granted->gpus;
        host->cpus_per_rank = granted->cpus_per_rank;
    }
    return 0;
}

char *hosts_describe(const struct hosts *hosts, size_t count)
{
    struct strv names = {0};

    for (size_t i = 0; i < count; i++)
        strv_add(&names, hosts->items[i]->name);

    char *text = hostlist_fold(&names);
    strv_clear(&names);
    return text;
}
