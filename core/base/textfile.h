/* textfile.h - read a file that a person wrote */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define MAX_TEXT_FILE_SIZE ((size_t)16 << 20)

/* The whole text, for the caller to free: UTF-16 converted to UTF-8, no byte-order mark, and
 * every line ended by '\n' alone. The path may be a pipe.
 */
char *textfile_read(const char *path, struct error *err);

/* The same for bytes from elsewhere, which `source` names. Leaves the buffer empty. */
char *textfile_decode(struct buf *bytes, const char *source, struct error *err);
