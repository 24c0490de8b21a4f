/* pmix_host.h - the agent's one PMIx server: started on demand, shared by its jobs
 *
 * It brings libpmix's upcalls to the loop's thread, and to the job that each names.
 */
#pragma once

#include "base/loop.h"
#include "wireup/pmix_module.h"

/* Every client has these two, whatever its version, build options or /tmp. */
#define PMIX_HOST_STORE "hash"
#define PMIX_HOST_SECURITY "native"

struct pmix_host;

/* Clears this process's environment of any other server's variables. */
struct pmix_host *pmix_host_create(struct loop *loop);

/* Only for a host that has not started: libpmix cannot be stopped reliably while clients are
 * in a collective, so the process just exits.
 */
void pmix_host_destroy(struct pmix_host *host);
bool pmix_host_has_started(const struct pmix_host *host);

/* The server's own namespace. */
const char *pmix_host_name(const struct pmix_host *host);

/* Call before opening many descriptors: libpmix's must be below FD_SETSIZE. */
void pmix_host_reserve_descriptors(struct pmix_host *host);

/* Load and start it, unless that has been done. A failure is final. */
const struct pmix_module *pmix_host_start(struct pmix_host *host, const char *host_name,
                                          const char *directory, struct error *err);

/* `fn` gets the upcalls for a namespace, with their data ended by a NUL, and owns their
 * `pending`. The name must last until it is unsubscribed.
 */
void pmix_host_subscribe(struct pmix_host *host, const char *nspace, upcall_fn *fn, void *arg);
void pmix_host_unsubscribe(struct pmix_host *host, const char *nspace);

/* Deliver now the upcalls that have been posted. */
void pmix_host_catch_up(struct pmix_host *host);
