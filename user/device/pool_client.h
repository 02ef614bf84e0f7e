/*
 * The totals of processes' GPU pools, through one helper process. Reading another's memory can
 * block, and parses what its owner wrote, so none of it is done here. No tick waits for it.
 */
#pragma once

#include "device/pool_messages.h"

struct pool_client;

/* With `probes`, out-of-memory errors are recorded too. NULL when out of memory. */
struct pool_client *pool_client_new(bool probes);
void pool_client_free(struct pool_client *client);

/*
 * The latest that is known of a process's pool, valid until the next call. A process is followed
 * for as long as this is called for it after each collection. NULL if too many are.
 */
const struct pool_reading *pool_client_get(struct pool_client *client,
                                           const struct process_reading *process, bool uses_gpu);

/* Begins a round: asks for the totals, and for the searches that are due. */
void pool_client_ask(struct pool_client *client, double now_seconds);

/* Takes the answers that have come, without ending the round. With `wait_seconds`, it waits that
 * long at most for the errors that the helper has yet to tell of. */
void pool_client_receive(struct pool_client *client, double now_seconds, double wait_seconds,
                         const struct event_listener *listener);

/* Takes them, and ends it. Totals older than `max_age_seconds` become unknown. */
void pool_client_collect(struct pool_client *client, double now_seconds, double max_age_seconds,
                         const struct event_listener *listener);
