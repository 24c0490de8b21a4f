/* render.h - what the tables and the JSON on standard output have in common */
#pragma once

#include "base/buf.h"
#include "base/strv.h"

#include <jansson.h>

/* The cells run row after row. */
void render_table(struct buf *text, const struct strv *cells, size_t columns);

/* JSON cannot hold bytes that are not UTF-8, so each becomes U+FFFD. NULL becomes null. */
json_t *render_text(const char *text);
json_t *render_texts(const struct strv *texts);

/* One line, for the caller to free. Takes over the value. */
char *render_json(json_t *root);
