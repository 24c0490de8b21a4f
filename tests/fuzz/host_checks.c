/* host_checks.c - what holds for hosts, wherever they were read */
#include "host_checks.h"

#include "base/hostlist.h"
#include "fuzz.h"

#include <ctype.h>
#include <stdint.h>

void require_host_name(const char *name)
{
    REQUIRE(*name && *name != '-' && strlen(name) <= 255);
    for (; *name; name++)
        REQUIRE(isalnum((unsigned char)*name) || strchr("-._:", *name));
}

void require_sound_hosts(const struct hosts *hosts)
{
    REQUIRE(hosts->count > 0 && hosts->count <= MAX_HOSTS);
    for (size_t i = 0; i < hosts->count; i++) {
        const struct host *host = hosts->items[i];
        const char *user = host->user;

        require_host_name(host->name);
        REQUIRE(hosts_find(hosts, host->name) == host);
        REQUIRE(!user || (*user && *user != '-' && !strpbrk(user, " \n'\"`$;&|")));
        REQUIRE(!user || strlen(user) <= 255);
        REQUIRE(host->share > 0 && host->share <= MAX_RANKS);
        REQUIRE(!host->slots || host->slots == host->share);
        REQUIRE(!host->per_core || !host->slots);
        REQUIRE(host->port <= UINT16_MAX);
    }
}
