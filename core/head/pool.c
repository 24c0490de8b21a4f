/* pool.c - a set of running agents, one for each host, and the links to them */
#include "head/pool.h"

#include "link/callback.h"
#include "link/link.h"
#include "link/net.h"

#include <search.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

/* The link's close and the backend's word come in either order. The first waits this long for
 * the second, because the link may hold last messages and the backend knows the cause.
 */
#define SECOND_OPINION_SECONDS 1.0

struct connection {
    LIST_ENTRY(connection) entry;
    struct pool *pool;
    struct bootstrap *bootstrap; /* first this, on a bare host, and then the link */
    struct link *link;
    struct member *member; /* NULL until a call-back has said who it is */
    char *their_address;
};

struct member {
    const char *name;
    struct pool *pool;
    struct connection *connection;
    unsigned cpus;
    enum agent_origin origin;
    char *last_words; /* of its shell, if that ended before there was an agent */
    char *link_verdict, *backend_verdict;
    bool link_knows_best;
    struct timer *second_opinion;
    bool reported;
};

struct pool {
    struct pool_setup setup;
    struct member *members;
    void *by_name;
    size_t greeted, ended;
    bool closed;
    LIST_HEAD(, connection) connections;
    unsigned char secret[SECRET_SIZE];
    struct listener *listener;
    struct outfitter *outfitter; /* NULL unless hosts may be bare */
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

static struct member *find_member(const struct pool *pool, const char *name)
{
    struct member **found = tfind(&(struct member){.name = name}, &pool->by_name, compare_names);

    return found ? *found : NULL;
}

static size_t index_of(const struct member *member)
{
    return (size_t)(member - member->pool->members);
}

static void connection_destroy(struct connection *connection)
{
    LIST_REMOVE(connection, entry);
    if (connection->member)
        connection->member->connection = NULL;
    link_destroy(connection->link);
    bootstrap_destroy(connection->bootstrap);
    free(connection->their_address);
    free(connection);
}

/* ---- Losing an agent ---- */

static void report_loss(void *arg)
{
    struct member *member = arg;
    const struct pool *pool = member->pool;

    if (member->reported || pool->closed)
        return;
    member->reported = true;
    if (member->connection)
        connection_destroy(member->connection);

    const char *verdict = member->backend_verdict && !member->link_knows_best
                              ? member->backend_verdict
                              : member->link_verdict;
    char *why = member->last_words ? xformat("%s; it printed: %s", verdict, member->last_words)
                                   : xstrdup(verdict);
    const char *what = member->cpus ? "lost the agent on" : "cannot start the agent on";
    pool->setup.handler->lost(pool->setup.arg, index_of(member),
                              &(struct loss){what, member->name, why});
    free(why);
}

static void hear_verdict(struct member *member)
{
    if (member->backend_verdict && !member->connection) {
        report_loss(member);
    } else if (!member->second_opinion) {
        member->second_opinion = timer_new(member->pool->setup.loop, report_loss, member);
        timer_start(member->second_opinion, SECOND_OPINION_SECONDS);
    }
}

static void on_agent_ended(void *arg, const char *host, const char *reason)
{
    struct pool *pool = arg;
    struct member *member = find_member(pool, host);

    if (!member || member->backend_verdict)
        return;
    member->backend_verdict = xstrdup(reason);
    pool->ended++;
    if (pool->closed)
        pool->setup.handler->left(pool->setup.arg);
    else
        hear_verdict(member);
}

static void on_link_closed(void *arg, const char *problem)
{
    struct connection *connection = arg;
    struct member *member = connection->member;
    const struct pool *pool = connection->pool;
    const char *why = problem ? problem : "the link closed";

    if (member) {
        member->link_knows_best = problem;
        member->link_verdict = xstrdup(why);
        connection_destroy(connection);
        hear_verdict(member);
        return;
    }
    pool->setup.handler->lost(
        pool->setup.arg, POOL_UNKNOWN_HOST,
        &(struct loss){"cannot start the agent at", connection->their_address, why});
    connection_destroy(connection);
}

/* ---- Gaining one ---- */

static void greet(struct connection *connection, const struct message *hello)
{
    struct pool *pool = connection->pool;
    struct member *member = connection->member;

    if (!member) {
        member = find_member(pool, hello->hello.host);
        if (!member || member->cpus || member->reported) {
            char *why = xformat("it is on '%s', where none was awaited", hello->hello.host);
            on_link_closed(connection, why);
            free(why);
            return;
        }
        connection->member = member;
        member->connection = connection;
    }
    member->cpus = hello->hello.cpus ? hello->hello.cpus : 1;
    if (++pool->greeted == pool->setup.host_count) {
        listener_destroy(pool->listener);
        pool->listener = NULL;
    }
    pool->setup.handler->greeted(pool->setup.arg, index_of(member));
}

static void on_message(void *arg, const struct message *message)
{
    struct connection *connection = arg;
    const struct pool *pool = connection->pool;

    if (connection->member && connection->member->cpus)
        pool->setup.handler->message(pool->setup.arg, index_of(connection->member), message);
    else if (message->type == MSG_HELLO)
        greet(connection, message);
    else
        on_link_closed(connection, "it did not begin with a greeting");
}

static struct connection *connection_create(struct pool *pool, int fd)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));

    connection->pool = pool;
    connection->their_address = net_peer_address(fd);
    LIST_INSERT_HEAD(&pool->connections, connection, entry);
    return connection;
}

static void open_link(struct connection *connection, int fd, struct cipher *cipher)
{
    static const struct link_handler handler = {on_message, on_link_closed};

    connection->link =
        link_create(connection->pool->setup.loop, fd, fd, cipher, &handler, connection);
}

static void on_call_back(void *arg, int fd, struct cipher *cipher)
{
    open_link(connection_create(arg, fd), fd, cipher);
}

static void on_bootstrap_progress(void *arg)
{
    const struct pool *pool = ((struct connection *)arg)->pool;

    pool->setup.handler->progress(pool->setup.arg);
}

static void on_bootstrap_started(void *arg, int fd, enum agent_origin origin)
{
    struct connection *connection = arg;

    bootstrap_destroy(connection->bootstrap);
    connection->bootstrap = NULL;
    connection->member->origin = origin;
    open_link(connection, fd, NULL);
}

static void on_bootstrap_failed(void *arg, const char *problem, const char *last_words)
{
    struct connection *connection = arg;

    if (!problem && *last_words)
        connection->member->last_words = xstrdup(last_words);
    on_link_closed(connection, problem);
}

static void on_stream(void *arg, const char *host, int fd)
{
    static const struct bootstrap_handler handler = {on_bootstrap_progress, on_bootstrap_started,
                                                     on_bootstrap_failed};
    struct pool *pool = arg;
    struct member *member = find_member(pool, host);

    if (!member || member->connection || member->link_verdict || pool->closed) {
        close(fd);
        return;
    }
    struct connection *connection = member->connection = connection_create(pool, fd);
    connection->member = member;
    if (pool->outfitter)
        connection->bootstrap = bootstrap_start(pool->outfitter, fd, &handler, connection);
    else
        open_link(connection, fd, NULL);
}

/* ---- The pool ---- */

static int open_call_back(struct pool *pool, struct strv *argv, const char *host_variable,
                          struct error *err)
{
    struct strv addresses = {0};

    randombytes_buf(pool->secret, sizeof(pool->secret));
    pool->listener = listener_create(pool->setup.loop, pool->setup.ports, pool->secret,
                                     pool->setup.host_count, on_call_back, pool, err);
    if (!pool->listener)
        return -1;
    net_own_addresses(&addresses);
    strv_add(argv, "--call-back");
    strv_add_owned(argv, xformat("%u", listener_port(pool->listener)));
    strv_add_owned(argv, strv_join(&addresses, ","));
    strv_add(argv, host_variable);
    strv_clear(&addresses);
    return 0;
}

static int spawn_agents(struct pool *pool, struct error *err)
{
    const struct pool_setup *setup = &pool->setup;
    const char *host_variable = backend_table(setup->backend)->host_variable;
    struct strv argv = {0};

    if (backend_table(setup->backend)->bare_hosts && !host_variable)
        pool->outfitter = outfitter_create(setup->loop, setup->agent);
    strv_add(&argv, pool->outfitter ? "sh" : setup->agent->path);
    if (!host_variable && !pool->outfitter)
        strv_add(&argv, "--stream");
    if (host_variable && open_call_back(pool, &argv, host_variable, err) < 0) {
        strv_clear(&argv);
        return -1;
    }
    const struct pmlaunch_host **hosts = backend_view_hosts(setup->hosts, setup->host_count);
    char variable[sizeof(SECRET_VARIABLE "=") + 2 * sizeof(pool->secret)] = SECRET_VARIABLE "=";
    sodium_bin2hex(strchr(variable, '\0'), 2 * sizeof(pool->secret) + 1, pool->secret,
                   sizeof(pool->secret));

    const struct pmlaunch_spawn spawn = {
        .size = sizeof(spawn),
        .hosts = hosts,
        .host_count = setup->host_count,
        .argv = strv_array(&argv),
        .env = setup->env,
        .input = pool->secret,
        .input_size = host_variable ? sizeof(pool->secret) : 0,
        .input_variable = host_variable ? variable : NULL,
    };
    if (!backend_spawn(setup->backend, &spawn,
                       &(struct backend_agents){on_stream, on_agent_ended, pool}))
        pool->ended = setup->host_count;
    sodium_memzero(variable, sizeof(variable));
    free(hosts);
    strv_clear(&argv);
    return 0;
}

struct pool *pool_create(const struct pool_setup *setup, struct error *err)
{
    struct pool *pool = xcalloc(1, sizeof(*pool));

    pool->setup = *setup;
    pool->members = xcalloc(setup->host_count, sizeof(*pool->members));
    for (size_t i = 0; i < setup->host_count; i++) {
        pool->members[i] = (struct member){.name = setup->hosts[i]->name, .pool = pool};
        xchecked(tsearch(&pool->members[i], &pool->by_name, compare_names));
    }
    if (spawn_agents(pool, err) == 0)
        return pool;
    pool_destroy(pool);
    return NULL;
}

static void keep_member(void *member)
{
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pool_close(pool);
    tdestroy(pool->by_name, keep_member);
    for (size_t i = 0; i < pool->setup.host_count; i++) {
        struct member *member = &pool->members[i];
        timer_destroy(member->second_opinion);
        free(member->last_words);
        free(member->link_verdict);
        free(member->backend_verdict);
    }
    sodium_memzero(pool->secret, sizeof(pool->secret));
    free(pool->members);
    outfitter_destroy(pool->outfitter);
    free(pool);
}

unsigned pool_cpus(const struct pool *pool, size_t host)
{
    return pool->members[host].cpus;
}

enum agent_origin pool_agent_origin(const struct pool *pool, size_t host)
{
    return pool->members[host].origin;
}

void pool_send(struct pool *pool, size_t host, const struct message *message)
{
    const struct connection *connection = pool->members[host].connection;

    if (connection)
        link_send(connection->link, message);
}

void pool_close(struct pool *pool)
{
    pool->closed = true;
    listener_destroy(pool->listener);
    pool->listener = NULL;
    for (struct connection *each = LIST_FIRST(&pool->connections), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        connection_destroy(each);
    }
}

bool pool_is_gone(const struct pool *pool)
{
    return pool->ended >= pool->setup.host_count;
}
