/* config.h - read OpenSSH's configuration files, and find the lines that apply to a host
 *
 * It gives no meaning to any keyword but Host, Match and Include.
 */
#pragma once

#include "words.h"

struct ssh_config;

struct ssh_option {
    const char *keyword;
    const char *const *values;
    const char *place; /* "FILE line N" */
    bool is_certain;   /* false under Match, which is not evaluated */
};

/* Stands for a line or a file that we cannot read as OpenSSH does. */
#define SSH_CONFIG_UNREADABLE "the text"

struct ssh_config *ssh_config_load(const char *home);
void ssh_config_destroy(struct ssh_config *config);

/* Calls `take` in OpenSSH's order. The option's strings last as long as the configuration. */
void ssh_config_visit(const struct ssh_config *config, const char *host,
                      void (*take)(void *arg, const struct ssh_option *option), void *arg);
