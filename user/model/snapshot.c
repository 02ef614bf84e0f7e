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
    free(snapshot->jobs);
    free(snapshot->processes);
    free(snapshot->episodes);
    free(snapshot->oom_counts);
    free(snapshot->series);
    free(snapshot->sample_buffers);
    free(snapshot);
}

const char *source_name(enum source_id source)
{
    static const char *const names[SOURCE_COUNT] = {"proc", "bpf",     "uvm",
                                                    "nvml", "history", "textfile"};

    return names[source];
}

const char *drop_name(enum drop drop)
{
    static const char *const names[DROP_COUNT] = {"process_map_full", "event_ring_full",
                                                  "probe_missed",     "ledger_full",
                                                  "series_cap",       "queue_full"};

    return names[drop];
}
