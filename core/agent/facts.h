/* facts.h - what the head may want to know of this host before it plans or runs anything */
#pragma once

#include "link/link.h"

/* Answer a MSG_FACTS_ASK. */
void facts_send(struct link *link, const struct message *question);
