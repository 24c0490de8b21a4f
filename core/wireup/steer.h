/* steer.h - tell each communication library, in its own words, which interface to use */
#pragma once

#include "base/strv.h"
#include "wireup/context.h"

/* `program` is the path that ranks will execute. */
void steer_libraries(const struct wireup_context *context, const char *program, struct strv *env);
