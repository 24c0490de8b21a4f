/* pmix_host.c - the agent's one PMIx server: started on demand, shared by its jobs */
#include "wireup/pmix_host.h"

#include "base/env.h"
#include "base/envkind.h"
#include "base/files.h"
#include "base/module.h"
#include "build.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#define RESERVED_DESCRIPTORS 32

struct posted {
    STAILQ_ENTRY(posted) entry;
    struct upcall upcall;
    char *nspace, *data;
    uint32_t *ranks;
};

struct subscriber {
    LIST_ENTRY(subscriber) entry;
    const char *nspace;
    upcall_fn *fn;
    void *arg;
};

struct pmix_host {
    struct loop *loop;
    char *name;
    const struct pmix_module *module;
    struct error failure;
    int reserved[RESERVED_DESCRIPTORS];
    size_t reserved_count;
    LIST_HEAD(, subscriber) subscribers;

    int bell; /* an eventfd */
    struct watch *bell_watch;
    pthread_mutex_t lock; /* guards the queue, the only thing that libpmix's threads touch */
    STAILQ_HEAD(, posted) queue;
};

static void prepare_environment(void)
{
    struct strv stale = {0};

    for (const char *const *entry = env_of_process(); *entry; entry++)
        if (strncmp(*entry, "PMIX_", strlen("PMIX_")) == 0 && envkind_of(*entry) == ENVKIND_TASK)
            strv_add_owned(&stale, xstrndup(*entry, strcspn(*entry, "=")));
    for (size_t i = 0; i < stale.count; i++)
        unsetenv(stale.items[i]);
    strv_clear(&stale);

    setenv("PMIX_MCA_gds", PMIX_HOST_STORE, 1);
    setenv("PMIX_MCA_psec", PMIX_HOST_SECURITY, 1);
}

struct pmix_host *pmix_host_create(struct loop *loop)
{
    struct pmix_host *host = xcalloc(1, sizeof(*host));

    host->loop = loop;
    host->name = xformat("pmlaunch-agent-%d", (int)getpid());
    host->bell = -1;
    pthread_mutex_init(&host->lock, NULL);
    STAILQ_INIT(&host->queue);
    prepare_environment();
    return host;
}

static void release_descriptors(struct pmix_host *host)
{
    while (host->reserved_count)
        fd_close(&host->reserved[--host->reserved_count]);
}

void pmix_host_reserve_descriptors(struct pmix_host *host)
{
    while (!host->module && host->reserved_count < RESERVED_DESCRIPTORS)
        host->reserved[host->reserved_count++] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
}

void pmix_host_destroy(struct pmix_host *host)
{
    if (!host)
        return;
    release_descriptors(host);
    error_clear(&host->failure);
    free(host->name);
    free(host);
}

bool pmix_host_has_started(const struct pmix_host *host)
{
    return host->module;
}

const char *pmix_host_name(const struct pmix_host *host)
{
    return host->name;
}

static void post(void *arg, const struct upcall *upcall)
{
    struct pmix_host *host = arg;
    struct posted *posted = xcalloc(1, sizeof(*posted));

    posted->upcall = *upcall;
    posted->upcall.nspace = posted->nspace = xstrdup(upcall->nspace);
    posted->upcall.ranks = posted->ranks =
        xmemdup(upcall->ranks, upcall->rank_count * sizeof(*upcall->ranks));
    posted->upcall.data = posted->data = xcalloc(upcall->size + 1, 1);
    if (upcall->size)
        memcpy(posted->data, upcall->data, upcall->size);

    pthread_mutex_lock(&host->lock);
    STAILQ_INSERT_TAIL(&host->queue, posted, entry);
    pthread_mutex_unlock(&host->lock);
    eventfd_write(host->bell, 1);
}

static struct posted *take_posted(struct pmix_host *host)
{
    pthread_mutex_lock(&host->lock);
    struct posted *posted = STAILQ_FIRST(&host->queue);
    if (posted)
        STAILQ_REMOVE_HEAD(&host->queue, entry);
    pthread_mutex_unlock(&host->lock);
    return posted;
}

static struct subscriber *find_subscriber(const struct pmix_host *host, const char *nspace)
{
    struct subscriber *subscriber;

    LIST_FOREACH (subscriber, &host->subscribers, entry)
        if (strcmp(subscriber->nspace, nspace) == 0)
            break;
    return subscriber;
}

void pmix_host_catch_up(struct pmix_host *host)
{
    struct posted *posted;

    while ((posted = take_posted(host))) {
        const struct subscriber *subscriber = find_subscriber(host, posted->nspace);
        struct pending *pending = posted->upcall.pending;

        if (subscriber)
            subscriber->fn(subscriber->arg, &posted->upcall);
        else if (pending && posted->upcall.kind == UPCALL_MODEX_ASK)
            host->module->complete(pending, true, NULL, 0); /* it asks about no job of ours */
        else if (pending)
            host->module->abandon(pending);
        free(posted->nspace);
        free(posted->ranks);
        free(posted->data);
        free(posted);
    }
}

static void bell_rang(void *arg)
{
    struct pmix_host *host = arg;

    eventfd_read(host->bell, &(eventfd_t){0});
    pmix_host_catch_up(host);
}

static int start(struct pmix_host *host, const char *host_name, const char *directory,
                 struct error *err)
{
    release_descriptors(host);
    host->module = module_load_own(PMIX_MODULE_FILE, PMIX_MODULE_SYMBOL, err);
    if (!host->module)
        return -1;
    host->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (host->bell < 0)
        return error_set(err, "%s", strerror(errno));
    host->bell_watch = watch_reader(host->loop, host->bell, bell_rang, host);

    const char *problem = host->module->start(host->name, host_name, directory, post, host);
    return problem ? error_set(err, "PMIx_server_init failed: %s", problem) : 0;
}

const struct pmix_module *pmix_host_start(struct pmix_host *host, const char *host_name,
                                          const char *directory, struct error *err)
{
    if (!host->module && !host->failure.text)
        start(host, host_name, directory, &host->failure);
    if (!host->failure.text)
        return host->module;
    (void)error_set(err, "%s", host->failure.text);
    return NULL;
}

void pmix_host_subscribe(struct pmix_host *host, const char *nspace, upcall_fn *fn, void *arg)
{
    struct subscriber *subscriber = xcalloc(1, sizeof(*subscriber));

    *subscriber = (struct subscriber){.nspace = nspace, .fn = fn, .arg = arg};
    LIST_INSERT_HEAD(&host->subscribers, subscriber, entry);
}

void pmix_host_unsubscribe(struct pmix_host *host, const char *nspace)
{
    struct subscriber *subscriber = find_subscriber(host, nspace);

    if (subscriber)
        LIST_REMOVE(subscriber, entry);
    free(subscriber);
}
