/* choose.h - pick the backend for a launch, and tell it what was asked for */
#pragma once

#include "head/config.h"

#include <pmlaunch/backend.h>

/* It borrows from the config. */
struct choice {
    struct pmlaunch_backend table;
    struct pmlaunch_request request;
};

/* Also checks the settings' keys, which are known only once the plugin is. */
int choose_backend(struct choice *choice, const struct config *config, struct error *err);
void choice_clear(struct choice *choice);
