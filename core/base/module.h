/* module.h - load a table from a shared object */
#pragma once

#include "base/error.h"

/* The address of `symbol`. The object stays loaded for good: its libraries may have started
 * threads or registered exit handlers.
 */
const void *module_load(const char *path, const char *symbol, struct error *err);

/* The same, for one of our own modules, which lie beside the executable. */
const void *module_load_own(const char *file, const char *symbol, struct error *err);
