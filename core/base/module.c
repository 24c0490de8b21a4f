/* module.c - load a table from a shared object */
#include "base/module.h"

#include "base/files.h"

#include <dlfcn.h>
#include <stdlib.h>

const void *module_load(const char *path, const char *symbol, struct error *err)
{
    void *object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *table = object ? dlsym(object, symbol) : NULL;

    if (!object)
        (void)error_set(err, "%s", dlerror());
    else if (!table)
        (void)error_set(err, "%s does not export '%s'", path, symbol);
    return table;
}

const void *module_load_own(const char *file, const char *symbol, struct error *err)
{
    char *path = files_beside_self(file);
    const void *table = module_load(path, symbol, err);

    free(path);
    return table;
}
