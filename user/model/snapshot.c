#include "model/snapshot.h"

#include <stdlib.h>

struct snapshot *snapshot_new(void)
{
    struct snapshot *snapshot = calloc(1, sizeof(*snapshot));

    if (snapshot)
        atomic_init(&snapshot->references, 1);
    return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
    if (snapshot)
        atomic_fetch_add(&snapshot->references, 1);
    return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) != 1)
        return;
    saved_clear(&snapshot->saved);
    free(snapshot->jobs.items);
    free(snapshot->processes.items);
    free(snapshot->episodes.items);
    free(snapshot->oom_counts.items);
    free(snapshot->gpu_ooms.items);
    free(snapshot->series.items);
    free(snapshot->samples.items);
    free(snapshot);
}

const char *const source_names[] = {"proc", "bpf", "uvm", "nvml", "history", "textfile"};
const char *const drop_names[] = {"process_map_full", "event_ring_full", "probe_missed",
                                  "ledger_full",      "series_cap",      "queue_full"};
