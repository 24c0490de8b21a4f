/* hosts.c - a list for -H gives sound hosts, and giving it twice doubles each one's share */
#include "base/hostlist.h"
#include "fuzz.h"
#include "host_checks.h"

#include <sys/param.h>

void fuzz_seeds(void)
{
    SEED("a:4,user@b,n[01-16]:8,[fd00::1]:2");
    SEED("a, a:2 ,u@a,::1,10.0.0.1:3");
    SEED("me@example.org@r[1-2]n[1,3]:16777216");
}

static void require_doubling(const char *list, const struct hosts *once)
{
    char *doubled = xformat("%s,%s", list, list);
    struct hosts twice = {0};
    struct error err = {0};

    /* It may pass a limit, and a '[' in a user's name hides the comma. */
    if (fuzz_outcome(hosts_parse(&twice, doubled, &err) == 0, &err)
        && strrchr(list, '[') <= strrchr(list, ']')) {
        REQUIRE(twice.count == once->count && twice.has_repeats);
        for (size_t i = 0; i < once->count; i++) {
            REQUIRE(strcmp(twice.items[i]->name, once->items[i]->name) == 0);
            REQUIRE(twice.items[i]->share == MIN(2 * once->items[i]->share, MAX_RANKS));
        }
    }
    hosts_clear(&twice);
    free(doubled);
}

void fuzz_one(const char *data, size_t size)
{
    char *list = fuzz_string(data, size);
    struct hosts hosts = {0};
    struct error err = {0};

    if (fuzz_outcome(hosts_parse(&hosts, list, &err) == 0, &err)) {
        require_sound_hosts(&hosts);
        require_doubling(list, &hosts);
    }
    hosts_clear(&hosts);
    free(list);
}
