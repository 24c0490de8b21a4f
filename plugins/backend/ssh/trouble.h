/* trouble.h - tell from a client's words why a login failed, and say what to do */
#pragma once

#include "route.h"

struct symptom;

/* A zeroed struct has heard nothing. */
struct trouble {
    const struct symptom *symptom; /* the most telling so far */
    char *line;                    /* that showed it */
    char *old_key;                 /* "FILE:LINE", or NULL */
};

enum remedy {
    REMEDY_NONE,
    REMEDY_OTHER_CLIENT,
    REMEDY_RETRY,
};

void trouble_hear(struct trouble *trouble, const char *line);
enum remedy trouble_remedy(const struct trouble *trouble);

/* For the caller to free. `summary` serves where the words were not understood. */
char *trouble_explain(const struct trouble *trouble, const struct route *route,
                      const char *summary);
void trouble_clear(struct trouble *trouble);
