/* epilog.h - run the epilog on a host whose agent ended before the head could have it run */
#pragma once

#include "link/message.h"

/* Keep a MSG_PREPARE that has an epilog in the file, or with NULL say that none is due. */
void epilog_note(int fd, const struct message *prepare);

/* Blocks. Returns whether there was one. */
bool epilog_run_if_due(int fd);
