/* hostlist.c - folding a list's names and expanding them again gives the same names */
#include "base/hostlist.h"
#include "fuzz.h"
#include "host_checks.h"

void fuzz_seeds(void)
{
    SEED("g[001-003,007],h5");
    SEED("r[1-2]n[8-11].x_y");
    SEED("a08,a09,a10,a011,a,9,10");
    SEED("n[999999999999999998-999999999999999999],n1000000000000000000");
    SEED("n[1-999999999]");

    char *grows_too_long = xformat("%0254d[9-10]", 0);
    fuzz_seed(grows_too_long, strlen(grows_too_long));
    free(grows_too_long);
}

void fuzz_one(const char *data, size_t size)
{
    char *list = fuzz_string(data, size);
    struct strv names = {0};
    struct strv again = {0};
    struct error err = {0};

    if (fuzz_outcome(hostlist_expand(list, &names, &err) == 0, &err)) {
        REQUIRE(names.count > 0 && names.count <= MAX_HOSTS);
        for (size_t i = 0; i < names.count; i++)
            require_host_name(names.items[i]);

        char *folded = hostlist_fold(&names);
        REQUIRE(hostlist_expand(folded, &again, &err) == 0);
        fuzz_require_same(&names, &again);
        free(folded);
    }
    strv_clear(&names);
    strv_clear(&again);
    free(list);
}
