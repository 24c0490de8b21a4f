/* identify.h - log in with the user's keys, and never ask for anything */
#pragma once

#include "client.h"

void identify(const struct client *client);
