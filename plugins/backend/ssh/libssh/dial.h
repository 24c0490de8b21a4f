/* dial.h - open the connection to a host's ssh port, directly or through a jump host */
#pragma once

#include "client.h"

int dial(const struct client *client);
