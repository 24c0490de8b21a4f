/* message_seeds.h - sample messages, found without a list of their types */
#pragma once

#include "link/message.h"

/* Offer an empty message of each type that there is, and then a job's share. */
void each_sample_message(void (*take)(const struct message *message));
