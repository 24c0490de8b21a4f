/* verdict.h - the exit status and the words for what a host reports. No I/O. */
#pragma once

#include "base/error.h"
#include "link/message.h"

/* For MSG_EXIT or MSG_ABORT: 0 if the rank ended well. */
int verdict_on_rank(const struct message *message, const char *host, double elapsed,
                    struct error *err);

void verdict_on_agent_signal(int number, const char *host, bool scheduled, struct error *err);
