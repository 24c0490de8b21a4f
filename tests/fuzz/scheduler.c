/* scheduler.c - a scheduler's list gives sound hosts, each with slots and under its own name */
#include "plan/scheduler.h"
#include "fuzz.h"
#include "host_checks.h"

void fuzz_seeds(void)
{
    SEED("n1\nn1\nn2.example.org\n");
    SEED("n1 4 n2 16");
    SEED("n1 4 all.q@n1 UNDEFINED\nn2 2 all.q@n2 0,0:0,1\n");
    SEED("fd00::1\n");
    SEED("a,b 2");
    SEED("a 2,b");
    SEED("a @b");
}

/* `text` is the list, if it is one. */
static void try_variable(const char *variable, const char *value, const char *text)
{
    char *entry = xformat("%s=%s", variable, value);
    struct hosts hosts = {0};
    struct error err = {0};
    bool ok = scheduler_hosts((const char *[]){entry, NULL}, &hosts, &err) == 0;

    REQUIRE(ok || (err.text && strstr(err.text, variable)));
    if (fuzz_outcome(ok, &err) && *value) {
        REQUIRE(text);
        require_sound_hosts(&hosts);
        for (size_t i = 0; i < hosts.count; i++) {
            REQUIRE(hosts.items[i]->slots > 0);
            REQUIRE(strchr(text, '[') || strstr(text, hosts.items[i]->name));
        }
    }
    hosts_clear(&hosts);
    free(entry);
}

void fuzz_one(const char *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    char *text = fuzz_text(data, size);
    char *pairs = fuzz_string(data, size);

    try_variable("PBS_NODEFILE", path, text);
    try_variable("PE_HOSTFILE", path, text);
    try_variable("LSB_MCPU_HOSTS", pairs, pairs);
    free(text);
    free(pairs);
}
