/* pool.h - a set of running agents, one for each host, and the links to them */
#pragma once

#include "head/backend.h"
#include "head/bootstrap.h"
#include "link/net.h"

struct pool;

/* An agent that called back, and was lost before it said which host it is. */
#define POOL_UNKNOWN_HOST SIZE_MAX

/* It reads as "WHAT WHERE: WHY". */
struct loss {
    const char *what; /* a constant */
    const char *where, *why;
};

struct pool_handler {
    void (*progress)(void *arg); /* an agent is on its way to a host */
    void (*greeted)(void *arg, size_t host);
    void (*message)(void *arg, size_t host, const struct message *message);

    /* An agent never came, or went before pool_close. */
    void (*lost)(void *arg, size_t host, const struct loss *loss);

    /* An agent is gone, after pool_close. */
    void (*left)(void *arg);
};

struct pool_setup {
    struct loop *loop;
    struct backend *backend;
    const struct host *const *hosts; /* the list is borrowed for the call, the hosts for good */
    size_t host_count;
    const struct agent_source *agent;
    const char *const *env;
    struct port_range ports;
    const struct pool_handler *handler;
    void *arg;
};

/* Begin starting the agents. Destroy the pool only after the last turn of the loop. */
struct pool *pool_create(const struct pool_setup *setup, struct error *err);
void pool_destroy(struct pool *pool);

/* The CPUs in the agent's affinity mask; 0 until it has greeted. */
unsigned pool_cpus(const struct pool *pool, size_t host);
enum agent_origin pool_agent_origin(const struct pool *pool, size_t host);

/* Dropped if the host has no link. */
void pool_send(struct pool *pool, size_t host, const struct message *message);

/* Close every link, which tells the agents to clean up and exit. */
void pool_close(struct pool *pool);
bool pool_is_gone(const struct pool *pool);
