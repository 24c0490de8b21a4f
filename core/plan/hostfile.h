/* hostfile.h - host files, as mpirun, Hydra and PBS write them */
#pragma once

#include "plan/hosts.h"

/* Add the hosts of `text`, whose lines end in '\n'. `source` names it in messages. */
int hostfile_parse(const char *text, const char *source, struct hosts *hosts, struct error *err);
