/* plugin.h - find and load backend plugins */
#pragma once

#include "base/strv.h"
#include "head/settings.h"

#include <pmlaunch/backend.h>

/* The backends on offer. Where folders share a name, the first hides the others. */
struct plugin_index {
    struct strv folders, names, paths;
};

/* Reads folders and loads nothing. */
int plugin_index_build(struct plugin_index *index, const struct settings *settings,
                       struct error *err);
void plugin_index_clear(struct plugin_index *index);

bool plugin_is_hidden(const struct plugin_index *index, size_t i);

/* Fill in a table of our own size, whatever the plugin's is. */
int plugin_load_at(const struct plugin_index *index, size_t i, struct pmlaunch_backend *table,
                   struct error *err);

/* The same, by name. With none, load them all and
 * take the one that claims the request most strongly.
 */
int plugin_load_backend(const struct plugin_index *index, const char *name,
                        const struct pmlaunch_request *request, struct pmlaunch_backend *table,
                        struct error *err);

/* Copy a struct that starts with its size into one of ours, cutting it or padding with zeros. */
void plugin_copy_sized(void *ours, size_t size, const void *theirs);
