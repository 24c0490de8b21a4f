/* textfile.h - read a file that a person wrote */
#pragma once

#include "base/error.h"

/* The whole text, for the caller to free: UTF-16 converted to UTF-8, no byte-order mark, and
 * every line ended by '\n' alone. The path may be a pipe.
 */
char *textfile_read(const char *path, struct error *err);
