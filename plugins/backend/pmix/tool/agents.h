/* agents.h - spawn one agent on each host, and follow them to their end */
#pragma once

#include <stddef.h>

struct agents_order {
    const char *const *hosts;
    size_t host_count;
    const char *const *argv;
    const char *host_variable;

    /* NAME=VALUE. Standard input will not do: pushing it crashes any PRRTE daemon but the first. */
    const char *secret;
};

/* Returns when all have ended, or standard input does. */
void agents_serve(const struct agents_order *order, int news_fd);
