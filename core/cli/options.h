/* options.h - the one table of options, which feeds the parser and --help */
#pragma once

#include "head/config.h"

/* The command line, as far as it has been read. */
struct cli {
    struct config config;
    struct strv exports; /* from -x, which beats --env-file wherever it stands */
    struct strv warnings;
    bool list_plugins, show_settings, status, stacks, json, help, version;
};

struct option {
    const char *group;    /* set on the first option of each */
    const char *names[4]; /* the first is the usual one; ended by NULL */
    const char *value;    /* its name in the help; NULL for a flag */
    int (*take)(struct cli *cli, const struct option *option, const char *value, struct error *err);
    size_t field; /* the offset in `struct cli`, for takers that serve several options */

    /* The key, for an option that stands for one. Its `take`, if any, is then called just once,
     * with the value in force.
     */
    const char *setting;
    const char *help;
};

/* Ended by an option without names. */
extern const struct option options[];

/* For the caller to free. */
char *options_help(void);
