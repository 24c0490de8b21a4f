/* interfaces.h - this host's network addresses, and what the kernel knows of each */
#pragma once

#include "base/strv.h"
#include "link/message.h"

struct interfaces {
    struct strv names, addresses;
    uint32_t speeds[MAX_ADDRESSES], traits[MAX_ADDRESSES];
    char *identity; /* the same for two processes only if they have the same network */
};

/* `link_address` is ours on the way to the head; it may be empty. */
void interfaces_read(struct interfaces *interfaces, const char *link_address);
void interfaces_clear(struct interfaces *interfaces);

/* It borrows from `interfaces`. */
struct host_network interfaces_view(const struct interfaces *interfaces);

/* Add each active RDMA port, like "mlx5_0:1". */
void interfaces_rdma_ports(struct strv *ports);

bool interfaces_is_bridge(const char *name);
