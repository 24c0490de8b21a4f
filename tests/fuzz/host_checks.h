/* host_checks.h - what holds for hosts, wherever they were read */
#pragma once

#include "plan/hosts.h"

/* It is within the limit, and neither ssh nor a shell would see more than a name in it. */
void require_host_name(const char *name);

void require_sound_hosts(const struct hosts *hosts);
