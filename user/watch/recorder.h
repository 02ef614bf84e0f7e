/* Remembers the episodes and the last moments of a watched tree, to say how it ended. */
#pragma once

#include "model/summary.h"

#define RECORDER_SNAPSHOTS 32

/* Zeroed is new. */
struct recorder {
    struct snapshot *last;
    struct snapshot *recent[RECORDER_SNAPSHOTS]; /* Newest first, up to the one where it had gone */
    ARRAY_OF(struct watched_episode) episodes;
    size_t episodes_dropped;
    struct jump jump;
    double first_other_shmem_bytes;
    double peak_bytes;
    double node_kills, node_kill_seconds; /* Their count, and when it was last seen to rise */
    bool oom_killed;
};

/* Takes a reference. */
void recorder_add(struct recorder *recorder, struct snapshot *snapshot);

/* After each snapshot, where no probe tells of kills: the node's count of them. */
void recorder_count_kills(struct recorder *recorder, double node_kills);

/* Needs at least one snapshot. The summary lasts until the recorder changes. `ending` is NULL if
 * the target lives. */
struct summary recorder_summary(const struct recorder *recorder, pid_t pid,
                                const struct ending *ending);

void recorder_clear(struct recorder *recorder);
