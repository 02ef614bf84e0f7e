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
    bool oom_killed;
};

/* Takes a reference. */
void recorder_add(struct recorder *recorder, struct snapshot *snapshot);

/* Needs at least one snapshot. The summary lasts until the recorder changes. */
struct summary recorder_summary(const struct recorder *recorder, pid_t pid, bool exited);

void recorder_clear(struct recorder *recorder);
