/* nic_filter.c - what a rule of --nic names is matched by that rule, or by an earlier one */
#include "plan/nic_filter.h"
#include "fuzz.h"

#include <arpa/inet.h>
#include <net/if.h>

void fuzz_seeds(void)
{
    SEED("ib0, eth0.100,10.1.0.0/16,192.168.1.7");
    SEED("fd00::/61,::1,0.0.0.0/0,::ffff:1.2.3.4/128");
    SEED("none");
    SEED("auto");
}

static int match(const struct nic_filter *filter, const struct nic_rule *rule)
{
    char address[INET6_ADDRSTRLEN];

    if (rule->name) {
        REQUIRE(*rule->name && strlen(rule->name) < IF_NAMESIZE);
        return nic_filter_match(filter, rule->name, "");
    }
    REQUIRE(rule->prefix <= (rule->family == AF_INET ? 32 : 128));
    REQUIRE(inet_ntop(rule->family, rule->address, address, sizeof(address)));
    return nic_filter_match(filter, "", address);
}

void fuzz_one(const char *data, size_t size)
{
    char *text = fuzz_string(data, size);
    struct nic_filter filter;
    struct error err = {0};

    if (fuzz_outcome(nic_filter_parse(&filter, text, &err) == 0, &err)) {
        REQUIRE(filter.count || filter.hands_off || strcmp(text, "auto") == 0);
        for (size_t i = 0; i < filter.count; i++) {
            int place = match(&filter, &filter.rules[i]);
            REQUIRE(place >= 0 && (size_t)place <= i);
        }
    }
    nic_filter_clear(&filter);
    free(text);
}
