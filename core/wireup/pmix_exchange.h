/* pmix_exchange.h - requests of a job's PMIx clients that the head must answer or show:
 * fences, direct modex, aborts and logs
 */
#pragma once

#include "wireup/context.h"
#include "wireup/pmix_module.h"

struct pmix_exchange;

/* For a job that libpmix knows by this name, which must outlive the exchange. */
struct pmix_exchange *pmix_exchange_create(const struct wireup_context *context,
                                           const struct pmix_module *module, const char *nspace);
void pmix_exchange_destroy(struct pmix_exchange *exchange);

void pmix_exchange_upcall(struct pmix_exchange *exchange, const struct upcall *upcall);

/* MSG_FENCE_DONE, MSG_MODEX_ASK or MSG_MODEX_REPLY. */
void pmix_exchange_message(struct pmix_exchange *exchange, const struct message *message);
