#include "output/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define LABELS_SIZE      640
#define MORE_LABELS_SIZE 2304

_Static_assert(2 * (LABELS_SIZE + MORE_LABELS_SIZE) < EXPOSITION_PIECE_SIZE, "a line must fit");

/* A process, a job or the node, with the labels that name it. */
struct metric_row {
    char labels[LABELS_SIZE];
    const struct memory_view *memory;
    union {
        const struct process_view *process;
        const struct job_view *job;
    };
};

struct metric_rows {
    struct metric_row *first;
    struct metric_row *end;
};

#define FOR_EACH_ROW(row, rows)                                                                    \
    for (const struct metric_row *(row) = (rows).first; (row) < (rows).end; (row)++)

typedef double series_value(const struct series_view *series);

static double growing(const struct series_view *series)
{
    enum state state = series->verdict.trend.state;

    return state == STATE_UNKNOWN ? NAN : (double)(state == STATE_GROWING);
}

static double at_risk(const struct series_view *series)
{
    return series->verdict.risk.level == RISK_UNKNOWN
               ? NAN
               : (double)verdict_is_at_risk(&series->verdict);
}

static double rate(const struct series_view *series)
{
    return series->verdict.trend.state == STATE_STEADY
               ? 0
               : series->verdict.trend.rate_bytes_per_second;
}

static double limit(const struct series_view *series)
{
    return series->verdict.limit_bytes;
}

static double time_to_limit(const struct series_view *series)
{
    return series->verdict.seconds_to_limit;
}

static char *series_labels(char labels[MORE_LABELS_SIZE], const struct series_view *series)
{
    labels[0] = '\0';
    labels_add(labels, MORE_LABELS_SIZE, "signal", signal_names[series->verdict.signal]);
    return series->device[0] ? labels_add(labels, MORE_LABELS_SIZE, "device", series->device)
                             : labels;
}

static void put_by_signal(struct exposition *out, struct metric_rows rows, const char *name,
                          series_value *value, const char *help)
{
    char more[MORE_LABELS_SIZE];
    const struct series_view *labelled = NULL;

    exposition_family(out, name, help);
    FOR_EACH_ROW(row, rows) {
        ARRAY_EACH(series, &row->memory->series) {
            if (!labelled || labelled->verdict.signal != series->verdict.signal ||
                strcmp(labelled->device, series->device) != 0)
                series_labels(more, series);
            labelled = series;
            exposition_sample(out, row->labels, more, value(series));
        }
    }
}

static void put_by_device(struct exposition *out, struct metric_rows rows, const char *name)
{
    exposition_family(out, name, "Device memory, as the vendor's library reports it.");
    FOR_EACH_ROW(row, rows) {
        ARRAY_EACH(series, &row->memory->series) {
            char more[LABELS_SIZE];

            more[0] = '\0';
            if (series->verdict.signal == SIGNAL_DEVICE && !series->is_from_pool)
                exposition_sample(out, row->labels,
                                  labels_add(more, sizeof(more), "device", series->device),
                                  series->bytes);
        }
    }
}

static void put_pools(struct exposition *out, struct metric_rows rows)
{
    char more[LABELS_SIZE];

    exposition_family(out, "memcreep_process_device_pool_bytes",
                      "What PyTorch's GPU allocator has handed out, and what it has reserved.");
    FOR_EACH_ROW(row, rows) {
        ARRAY_EACH(series, &row->memory->series) {
            for (int i = 0; i < 2 && series->verdict.signal == SIGNAL_DEVICE_POOL; i++) {
                more[0] = '\0';
                labels_add(more, sizeof(more), "device", series->device);
                labels_add(more, sizeof(more), "kind", i ? "reserved" : "allocated");
                exposition_sample(out, row->labels, more,
                                  i ? series->reserved_bytes : series->bytes);
            }
        }
    }
    exposition_family(out, "memcreep_process_device_pool_unknown",
                      "1 if the process may have such a pool, and it cannot be read.");
    FOR_EACH_ROW(row, rows)
        if (row->memory->usage.pool_unknown)
            exposition_sample(out, row->labels,
                              text_format(more, sizeof(more), "reason=\"%s\"",
                                          pool_state_names[row->memory->usage.pool_unknown]),
                              1);
}

static void put_growth_info(struct exposition *out, struct metric_rows rows, const char *name)
{
    char more[MORE_LABELS_SIZE];

    exposition_family(
        out, name, "While it grows or is at risk: the leading signal, its cause, and the limit.");
    FOR_EACH_ROW(row, rows) {
        const struct series_view *lead = row->memory->lead;

        if (!verdict_is_alarm(&lead->verdict))
            continue;
        series_labels(more, lead);
        labels_add(more, sizeof(more), "cause", cause_names[lead->verdict.cause] ?: "");
        labels_add(more, sizeof(more), "limit", limit_kind_names[lead->limit_kind] ?: "");
        exposition_sample(out, row->labels, more, 1);
    }
}

static void put_unknown_limits(struct exposition *out, struct metric_rows rows)
{
    char more[LABELS_SIZE];

    exposition_family(out, "memcreep_job_limit_unknown",
                      "1 for each limit that could not be read.");
    FOR_EACH_ROW(row, rows)
        for (enum limit_kind kind = 0; kind < LIMIT_KIND_COUNT; kind++)
            if (row->job->finding.unknown_limits & LIMIT_BIT(kind))
                exposition_sample(
                    out, row->labels,
                    text_format(more, sizeof(more), "limit=\"%s\"", limit_kind_names[kind]), 1);
}

static char *job_labels(char labels[LABELS_SIZE], const struct job_key *key)
{
    labels[0] = '\0';
    labels_add(labels, LABELS_SIZE, "job_kind", job_kind_names[key->kind]);
    return labels_add(labels, LABELS_SIZE, "job_id", key->id);
}

static void put_process_counters(struct exposition *out, struct metric_rows rows)
{
    static const struct {
        const char *label;
        enum counter calls;
        enum counter bytes;
    } syscalls[] = {
        {"syscall=\"mmap\"", COUNTER_MMAP_CALLS, COUNTER_MMAP_BYTES},
        {"syscall=\"munmap\"", COUNTER_MUNMAP_CALLS, COUNTER_MUNMAP_BYTES},
        {"syscall=\"mremap\"", COUNTER_MREMAP_CALLS, COUNTER_MREMAP_BYTES},
        {"syscall=\"brk\"", COUNTER_BRK_CALLS, COUNTER_BRK_GROWN_BYTES},
    };

    exposition_family(out, "memcreep_process_syscalls_total", "Calls that succeeded.");
    FOR_EACH_ROW(row, rows) {
        const double *counters = row->process->counters.of;

        for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++)
            exposition_sample(out, row->labels, syscalls[i].label, counters[syscalls[i].calls]);
        if (!isnan(row->memory->usage.uvm_mapped_bytes))
            exposition_sample(out, row->labels, "syscall=\"uvm_ioctl\"",
                              counters[COUNTER_UVM_IOCTLS]);
    }
    exposition_family(out, "memcreep_process_syscall_bytes_total",
                      "Bytes mapped or unmapped; for mremap and brk, bytes added.");
    FOR_EACH_ROW(row, rows)
        for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++)
            exposition_sample(out, row->labels, syscalls[i].label,
                              row->process->counters.of[syscalls[i].bytes]);
    exposition_family(out, "memcreep_process_page_faults_total", "Page faults in user mode.");
    FOR_EACH_ROW(row, rows)
        exposition_sample(out, row->labels, "", row->process->counters.of[COUNTER_PAGE_FAULTS]);
}

/* The processes that have used the UVM device: they have a series for managed memory. */
static bool uses_uvm(const struct memory_view *memory)
{
    ARRAY_EACH(series, &memory->series)
        if (series->verdict.signal == SIGNAL_UVM_MANAGED)
            return true;
    return false;
}

static void put_process_uvm(struct exposition *out, struct metric_rows rows)
{
    static const char *const families[][2] = {
        {"memcreep_process_uvm_reserved_bytes", "GPU addresses reserved; not memory."},
        {"memcreep_process_uvm_mapped_bytes", "Memory mapped for a GPU, pinned host memory too."},
        {"memcreep_process_uvm_managed_bytes", "Managed memory, which NVML leaves out."},
        {"memcreep_process_uvm_partial", "1 if the UVM figures miss earlier or lost events."},
    };

    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        exposition_family(out, families[i][0], families[i][1]);
        FOR_EACH_ROW(row, rows) {
            const struct usage *usage = &row->memory->usage;
            const double values[] = {usage->uvm_reserved_bytes, usage->uvm_mapped_bytes,
                                     usage->uvm_managed_bytes, usage->uvm_partial};

            if (uses_uvm(row->memory))
                exposition_sample(out, row->labels, "", values[i]);
        }
    }
}

static void put_processes(struct exposition *out, struct metric_rows rows)
{
    char more[LABELS_SIZE];

    exposition_family(out, "memcreep_process_info", "The job that a process is in.");
    FOR_EACH_ROW(row, rows)
        exposition_sample(out, row->labels, job_labels(more, &row->process->job), 1);
    exposition_family(out, "memcreep_process_memory_bytes", "Resident or swapped memory, by kind.");
    FOR_EACH_ROW(row, rows) {
        const struct host_memory *host = &row->memory->usage.host;

        exposition_sample(out, row->labels, "kind=\"anon\"", host->anon_bytes);
        exposition_sample(out, row->labels, "kind=\"shmem\"", host->shmem_bytes);
        exposition_sample(out, row->labels, "kind=\"file\"", host->file_bytes);
        exposition_sample(out, row->labels, "kind=\"swap\"", host->swap_bytes);
        if (host->hugetlb_bytes > 0)
            exposition_sample(out, row->labels, "kind=\"hugetlb\"", host->hugetlb_bytes);
    }
    put_by_device(out, rows, "memcreep_process_device_memory_bytes");
    put_pools(out, rows);
    put_process_uvm(out, rows);
    put_process_counters(out, rows);
    put_by_signal(out, rows, "memcreep_process_growing", growing,
                  "1 while it grows; absent while it is too early to tell.");
    put_by_signal(out, rows, "memcreep_process_growth_bytes_per_second", rate,
                  "The rate of growth; 0 while steady.");
}

static void put_jobs(struct exposition *out, struct metric_rows rows)
{
    char more[MORE_LABELS_SIZE];

    exposition_family(out, "memcreep_job_info", "A job's owner and name.");
    FOR_EACH_ROW(row, rows) {
        const struct job_description *description = &row->job->description;

        more[0] = '\0';
        labels_add(more, sizeof(more), "user", description->user);
        labels_add(more, sizeof(more), "name", description->name);
        if (description->pod[0]) {
            labels_add(more, sizeof(more), "pod_name", description->pod);
            labels_add(more, sizeof(more), "pod_namespace", description->pod_namespace);
        }
        exposition_sample(out, row->labels, more, 1);
    }
    exposition_family(out, "memcreep_job_processes", "Processes in the job.");
    FOR_EACH_ROW(row, rows)
        exposition_sample(out, row->labels, "", (double)row->job->process_count);
    exposition_family(out, "memcreep_job_footprint_bytes",
                      "Host memory, with shared pages counted once and no page cache.");
    FOR_EACH_ROW(row, rows)
        exposition_sample(out, row->labels, "", footprint_bytes(&row->memory->usage.host));
    exposition_family(out, "memcreep_job_footprint_estimated",
                      "1 while sharing between the job's processes is estimated, not measured.");
    FOR_EACH_ROW(row, rows)
        exposition_sample(out, row->labels, "", row->memory->usage.host_estimated);
    put_by_device(out, rows, "memcreep_job_device_memory_bytes");
    put_by_signal(out, rows, "memcreep_job_growing", growing,
                  "1 while it grows; absent while it is too early to tell.");
    put_by_signal(out, rows, "memcreep_job_growth_bytes_per_second", rate,
                  "The rate of growth; 0 while steady.");
    put_by_signal(out, rows, "memcreep_job_limit_bytes", limit, "The limit that comes first.");
    put_unknown_limits(out, rows);
    put_by_signal(out, rows, "memcreep_job_at_risk", at_risk,
                  "1 while it is about to reach a limit; absent if none is known.");
    put_by_signal(out, rows, "memcreep_job_time_to_limit_seconds", time_to_limit,
                  "While it grows or is at risk: the time until its peaks reach the limit.");
    put_growth_info(out, rows, "memcreep_job_growth_info");
}

static void put_node(struct exposition *out, struct metric_rows rows)
{
    exposition_family(out, "memcreep_node_unaccounted_bytes",
                      "Unreclaimable slab, and shared memory that no job has.");
    FOR_EACH_ROW(row, rows)
        exposition_sample(out, "", "", footprint_bytes(&row->memory->usage.host));
    put_by_signal(out, rows, "memcreep_node_growing", growing, "1 while that memory grows.");
    put_by_signal(out, rows, "memcreep_node_growth_bytes_per_second", rate,
                  "The rate of growth; 0 while steady.");
    put_by_signal(out, rows, "memcreep_node_time_to_limit_seconds", time_to_limit,
                  "While it grows or is at risk: the time until there is no more room.");
    put_by_signal(out, rows, "memcreep_node_at_risk", at_risk,
                  "1 while that memory is about to reach a limit.");
    put_growth_info(out, rows, "memcreep_node_growth_info");
}

static void put_health(struct exposition *out, const struct snapshot *snapshot)
{
    char labels[LABELS_SIZE];

    exposition_family(out, "memcreep_oom_kills_total", "Kept for an hour after the job ends.");
    ARRAY_EACH(killed, &snapshot->oom_counts)
        exposition_sample(out, job_labels(labels, &killed->job), "", killed->kills);
    exposition_family(
        out, "memcreep_gpu_ooms_total",
        "Allocations that PyTorch's GPU allocator refused, whether or not the job died.");
    ARRAY_EACH(failed, &snapshot->gpu_ooms)
        exposition_sample(out, job_labels(labels, &failed->job), "", failed->oom.count);
    for (int expected = 0; expected < 2; expected++) {
        exposition_family(out, expected ? "memcreep_source_expected" : "memcreep_source_up",
                          expected ? "0 if this node has no such thing, as with no GPU driver."
                                   : "1 if the source works.");
        for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
            enum source_state state = snapshot->sources[id].state;

            if (state != SOURCE_UNUSED && state != SOURCE_STARTING)
                exposition_sample(
                    out, text_format(labels, sizeof(labels), "source=\"%s\"", source_names[id]), "",
                    expected ? state != SOURCE_ABSENT : state == SOURCE_UP);
        }
    }
    exposition_family(out, "memcreep_dropped_total", "What did not fit a cap.");
    for (enum drop drop = 0; drop < DROP_COUNT; drop++)
        exposition_sample(out,
                          text_format(labels, sizeof(labels), "reason=\"%s\"", drop_names[drop]),
                          "", snapshot->dropped[drop]);
    exposition_family(out, "memcreep_processes", "Processes seen, with a series or without.");
    exposition_sample(out, "", "", (double)snapshot->processes_seen);
    exposition_family(out, "memcreep_last_tick_timestamp_seconds",
                      "When these readings were taken.");
    exposition_sample(out, "", "", snapshot->wall_seconds);
    exposition_family(out, "memcreep_build_info", "The version of memcreep.");
    exposition_sample(out, "version=\"" MEMCREEP_VERSION "\"", "", 1);
}

static struct metric_rows process_rows(struct metric_row *storage, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->processes.count; i++) {
        struct metric_row *row = &storage[i];

        row->process = &snapshot->processes.items[i];
        row->memory = &row->process->memory;
        text_format(row->labels, LABELS_SIZE, "pid=\"%d\"", row->process->id.pid);
        labels_add(row->labels, LABELS_SIZE, "comm", row->process->comm);
    }
    return (struct metric_rows){storage, storage + snapshot->processes.count};
}

static struct metric_rows job_rows(struct metric_row *storage, const struct snapshot *snapshot,
                                   bool node)
{
    struct metric_rows rows = {storage, storage};

    ARRAY_EACH(job, &snapshot->jobs) {
        if ((job->key.kind == JOB_NODE) != node)
            continue;
        rows.end->job = job;
        rows.end->memory = &job->memory;
        rows.end->labels[0] = '\0';
        if (!node)
            job_labels(rows.end->labels, &job->key);
        rows.end++;
    }
    return rows;
}

bool metrics_write(const struct snapshot *snapshot, text_sink *sink, void *context)
{
    struct metric_row *storage = reallocarray(
        NULL, MAX(snapshot->processes.count, snapshot->jobs.count) + 1, sizeof(*storage));
    struct exposition out = {.sink = sink, .context = context};

    if (!storage)
        return false;
    put_processes(&out, process_rows(storage, snapshot));
    put_jobs(&out, job_rows(storage, snapshot, false));
    put_node(&out, job_rows(storage, snapshot, true));
    put_health(&out, snapshot);
    exposition_flush(&out);
    free(storage);
    return true;
}

struct whole_text {
    ARRAY_OF(char) text;
    bool failed;
};

static void append(void *context, const char *text, size_t size)
{
    struct whole_text *whole = context;

    whole->failed |= !ARRAY_RESERVE(&whole->text, whole->text.count + size, SIZE_MAX);
    if (whole->failed)
        return;
    memcpy(whole->text.items + whole->text.count, text, size);
    whole->text.count += size;
}

char *metrics_render(const struct snapshot *snapshot, size_t *size)
{
    struct whole_text whole = {0};

    if (!metrics_write(snapshot, append, &whole) || whole.failed) {
        free(whole.text.items);
        return NULL;
    }
    *size = whole.text.count;
    return whole.text.items;
}
