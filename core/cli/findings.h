/* findings.h - what --check found, as a table or as JSON. The caller frees the text. */
#pragma once

#include "head/launch.h"

char *findings_table(const struct config *config, const struct preview *preview);
char *findings_json(const struct config *config, const struct preview *preview);
