/* agent.h - serve one link: greet, run the jobs that it asks for, and end when it closes */
#pragma once

#include "agent/scratch.h"
#include "agent/vitals.h"
#include "link/cipher.h"

struct agent_link {
    int in_fd, out_fd;
    struct cipher *cipher; /* may be NULL */
    const char *host;      /* the name to greet with */
};

/* Takes over the descriptors and the cipher, and removes the folders. */
int agent_run(const struct agent_link *link, struct scratch *scratch, struct vitals *vitals,
              struct error *err);
