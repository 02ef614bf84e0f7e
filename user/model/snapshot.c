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

const struct series_view *memory_twin_of(const struct memory_view *memory,
                                         const struct series_view *series)
{
    ARRAY_EACH(other, &memory->series)
        if (other->verdict.signal == series->verdict.signal &&
            strcmp(other->device, series->device) == 0)
            return other;
    return NULL;
}

static double host_bytes(const struct process_view *process)
{
    return process->memory.series.items->bytes;
}

size_t snapshot_largest_processes(const struct snapshot *snapshot, const struct job_key *job,
                                  bool only_owners, const struct process_view **out, size_t size)
{
    size_t count = 0;

    ARRAY_EACH(process, &snapshot->processes) {
        size_t at = count;

        if ((only_owners && !process->is_owners) || !process->memory.series.items->samples ||
            !same_job(&process->job, job))
            continue;
        for (; at > 0 && host_bytes(out[at - 1]) < host_bytes(process); at--)
            if (at < size)
                out[at] = out[at - 1];
        if (at < size)
            out[at] = process;
        count += count < size;
    }
    return count;
}

const char *const source_names[] = {"proc", "bpf", "uvm", "nvml", "history", "textfile"};
const char *const drop_names[] = {"process_map_full", "event_ring_full", "probe_missed",
                                  "ledger_full",      "series_cap",      "queue_full"};
