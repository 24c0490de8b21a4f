/* known_hosts.h - decide whether a server's key is the host's, as OpenSSH would */
#pragma once

#include "client.h"

/* Each word is "TYPE BASE64". */
struct known_hosts {
    struct words own;      /* listed for the host, on its port */
    struct words portless; /* listed for its bare name */
    struct words revoked;
    struct words places; /* "FILE:LINE" for each of `own` */
};

void known_hosts_read(struct known_hosts *known, const struct client *client);

/* The algorithms to offer, those of known keys first. For the caller to free. */
char *known_hosts_algorithms(const struct known_hosts *known);

/* Returns only if the connected server may be trusted. */
void known_hosts_verify(const struct known_hosts *known, const struct client *client);
