/* preview.h - the plan of --dry-run, as a table or as JSON. The caller frees the text. */
#pragma once

#include "head/launch.h"

char *preview_table(const struct config *config, const struct preview *preview);
char *preview_json(const struct config *config, const struct preview *preview);
