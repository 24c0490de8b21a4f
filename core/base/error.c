/* error.c - the one error convention */
#include "base/error.h"

#include <stdlib.h>

void error_store(struct error *err, int status, char *text)
{
    free(err->text);
    err->text = text;
    err->status = status;
}

void error_prepend(struct error *err, char *context)
{
    error_store(err, err->status, xformat("%s: %s", context, err->text));
    free(context);
}

void error_clear(struct error *err)
{
    error_store(err, 0, NULL);
}
