/* shares.h - each host's share of a job, as the message that prepares it */
#pragma once

#include "link/message.h"
#include "plan/plan.h"

struct shares;

/* Gives the job its identity. `common` lacks that and what comes from the plan. Both are
 * borrowed.
 */
struct shares *shares_create(const struct job_share *common, const struct plan *plan);
void shares_destroy(struct shares *shares);

/* It borrows from `shares`. */
struct message shares_message(const struct shares *shares, size_t host);
