/* choose.c - pick the backend for a launch, and tell it what was asked for */
#include "head/choose.h"

#include "head/backend.h"
#include "head/plugin.h"

#include <stdlib.h>
#include <string.h>

static struct pmlaunch_request request_from(const struct config *config)
{
    const struct hosts *hosts = &config->hosts;
    const struct hosts *excluded = &config->excluded_hosts;

    return (struct pmlaunch_request){
        .size = sizeof(struct pmlaunch_request),
        .hosts = backend_view_hosts((const struct host *const *)hosts->items, hosts->count),
        .host_count = hosts->count,
        .args = strv_array(&config->backend_args),
        .ranks = config->placement.ranks,
        .ranks_per_host = config->placement.ranks_per_host,
        .nodes = config->placement.nodes,
        .cpus_per_rank = config->placement.cpus_per_rank,
        .oversubscribe = config->placement.oversubscribe,
        .dry_run = config->dry_run,
        .excluded =
            backend_view_hosts((const struct host *const *)excluded->items, excluded->count),
        .excluded_count = excluded->count,
    };
}

/* The keys of a plugin that we did not load are its own business. */
static int check_keys(const struct settings *settings, const struct plugin_index *index,
                      const struct pmlaunch_backend *table, struct error *err)
{
    struct strv known = {0};
    struct strv others = {0};

    strv_add_all(&known, config_keys);
    if (table->settings)
        strv_add_all(&known, table->settings);
    for (size_t i = 0; i < index->names.count; i++)
        if (strcmp(index->names.items[i], table->name) != 0)
            strv_add(&others, index->names.items[i]);

    int result = settings_check(settings, strv_array(&known), strv_array(&others), err);
    strv_clear(&known);
    strv_clear(&others);
    return result;
}

int choose_backend(struct choice *choice, const struct config *config, struct error *err)
{
    const char *name = settings_get(config->settings, "backend");
    struct plugin_index index = {0};

    choice->request = request_from(config);

    bool chosen = plugin_index_build(&index, config->settings, err) == 0
                  && plugin_load_backend(&index, name, &choice->request, &choice->table, err) == 0
                  && check_keys(config->settings, &index, &choice->table, err) == 0;
    plugin_index_clear(&index);
    return chosen ? 0 : -1;
}

void choice_clear(struct choice *choice)
{
    free((void *)choice->request.hosts);
    free((void *)choice->request.excluded);
}
