/* relay.h - run a command on the host, and carry its standard streams */
#pragma once

#include "client.h"

/* Returns its exit status, or 128 + 1 if a signal ended it. */
int relay(const struct client *client, const char *command);
