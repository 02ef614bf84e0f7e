#include "output/watch_json.h"

#include "base/macros.h"
#include "output/json.h"

static json_t *verdicts_of(const struct memory_view *memory)
{
    json_t *list = json_array();

    ARRAY_EACH(series, &memory->series) {
        json_t *object = json_pack("{ss so so}", "series", signal_names[series->verdict.signal],
                                   "device", json_text(series->device[0] ? series->device : NULL),
                                   "bytes", json_quantity(series->bytes));

        if (series->verdict.signal == SIGNAL_DEVICE_POOL)
            json_set_quantity(object, "reserved_bytes", series->reserved_bytes);
        if (series->is_from_pool)
            json_object_set_new(object, "from_pool", json_true());
        json_set_verdict(object, &series->verdict);
        json_set_limit(object, series->limit_kind, &series->verdict);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *memory_of(const struct usage *usage)
{
    bool pool_partial = usage->pool_unknown && !isnan(usage->pool_reserved_bytes);
    const struct {
        const char *key;
        double bytes;
        bool partial;
    } figures[] = {
        {"footprint_bytes", footprint_bytes(&usage->host), usage->host_estimated},
        {"anon_bytes", usage->host.anon_bytes, usage->host_estimated},
        {"shmem_bytes", usage->host.shmem_bytes, usage->host_estimated},
        {"file_bytes", usage->host.file_bytes, false},
        {"swap_bytes", usage->host.swap_bytes, false},
        {"hugetlb_bytes", usage->host.hugetlb_bytes, false},
        {"device_bytes", usage->device_bytes, usage->device_partial},
        {"pool_allocated_bytes", usage->pool_allocated_bytes, pool_partial},
        {"pool_reserved_bytes", usage->pool_reserved_bytes, pool_partial},
        {"uvm_reserved_bytes", usage->uvm_reserved_bytes, usage->uvm_partial},
        {"uvm_mapped_bytes", usage->uvm_mapped_bytes, usage->uvm_partial},
        {"uvm_managed_bytes", usage->uvm_managed_bytes, usage->uvm_partial},
    };
    json_t *object = json_object();
    json_t *partial = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
        json_set_quantity(object, figures[i].key, figures[i].bytes);
        if (figures[i].partial)
            json_array_append_new(partial, json_string(figures[i].key));
    }
    json_object_set_new(object, "partial", partial);
    return object;
}

static void set_node_facts(json_t *object, const struct snapshot *snapshot)
{
    static const char *const keys[COUNTER_COUNT] = {
        [COUNTER_MMAP_CALLS] = "mmap_calls",     [COUNTER_MMAP_BYTES] = "mmap_bytes",
        [COUNTER_MUNMAP_CALLS] = "munmap_calls", [COUNTER_MUNMAP_BYTES] = "munmap_bytes",
        [COUNTER_MREMAP_CALLS] = "mremap_calls", [COUNTER_MREMAP_BYTES] = "mremap_bytes",
        [COUNTER_BRK_CALLS] = "brk_calls",       [COUNTER_BRK_BYTES] = "brk_bytes",
        [COUNTER_PAGE_FAULTS] = "page_faults",   [COUNTER_UVM_IOCTLS] = "uvm_ioctls",
    };
    json_t *events = json_object();
    json_t *sources = json_object();
    json_t *dropped = json_object();

    for (size_t i = 0; i < COUNTER_COUNT; i++)
        if (keys[i])
            json_set_quantity(events, keys[i], snapshot->tree_counters.of[i]);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (snapshot->sources[id].state != SOURCE_UNUSED)
            json_object_set_new(sources, source_names[id],
                                json_boolean(snapshot->sources[id].state == SOURCE_UP));
    for (enum drop drop = 0; drop < DROP_COUNT; drop++)
        if (snapshot->dropped[drop] > 0)
            json_set_quantity(dropped, drop_names[drop], snapshot->dropped[drop]);
    json_object_set_new(object, "events", events);
    json_object_set_new(object, "sources", sources);
    json_object_set_new(object, "dropped", dropped);
}

static json_t *line_of(const char *event, pid_t pid, const struct snapshot *snapshot,
                       const struct job_view *job)
{
    const struct series_view *lead = job->memory.lead;
    bool is_alarm = verdict_is_alarm(&lead->verdict);
    json_t *object = json_pack("{ss si so so sI}", "event", event, "pid", pid, "seconds",
                               json_quantity(snapshot->seconds), "name",
                               json_text(job->process_count ? job->description.name : NULL),
                               "processes", (json_int_t)job->process_count);

    json_set_verdict(object, &lead->verdict);
    json_set_limit(object, lead->limit_kind, &lead->verdict);
    json_set_unknown_limits(object, job->finding.unknown_limits);
    json_object_set_new(object, "suspect_pid",
                        is_alarm ? json_integer(job->finding.pid) : json_null());
    json_set_text(object, "evidence", is_alarm ? finding_in_words(&job->finding).evidence : NULL);
    json_object_set_new(object, "verdicts", verdicts_of(&job->memory));
    json_object_set_new(object, "memory", memory_of(&job->memory.usage));
    json_set_text(object, "pool_unknown", pool_state_reasons[job->memory.usage.pool_unknown]);
    json_object_set_new(object, "gpu_oom", json_gpu_oom(watched_gpu_oom(snapshot)));
    json_object_set_new(object, "sees_gpu_ooms", json_boolean(job->memory.usage.sees_gpu_ooms));
    set_node_facts(object, snapshot);
    return object;
}

json_t *watch_json_sample(const struct snapshot *snapshot, pid_t pid)
{
    return line_of("sample", pid, snapshot, watched_job(snapshot));
}

static json_t *jump_of(const struct jump *jump)
{
    if (jump->bytes == 0)
        return json_null();
    return json_pack("{ss so so so so so}", "signal", signal_names[jump->signal], "device",
                     json_text(jump->device[0] ? jump->device : NULL), "bytes",
                     json_quantity(jump->bytes), "seconds", json_quantity(jump->seconds),
                     "used_bytes", json_quantity(jump->used_bytes), "limit_bytes",
                     json_quantity(jump->limit_bytes));
}

static json_t *episodes_of(const struct summary *summary)
{
    json_t *list = json_array();

    ARRAY_EACH(episode, &summary->episodes) {
        json_t *object = json_object();

        json_set_quantity(object, "since_seconds", episode->since_seconds);
        json_set_quantity(object, "detected_seconds", episode->detected_seconds);
        json_set_quantity(object, "warned_seconds", episode->warned_seconds);
        json_set_quantity(object, "ended_seconds", episode->ended_seconds);
        json_set_text(object, "device", episode->device[0] ? episode->device : NULL);
        json_set_verdict(object, &episode->verdict);
        json_set_limit(object, episode->limit_kind, &episode->verdict);
        json_array_append_new(list, object);
    }
    return list;
}

json_t *watch_json_summary(const struct summary *summary, json_t *explanation)
{
    json_t *object = line_of("summary", summary->pid, summary->last, summary->job);
    bool sees_kills = summary->last->sources[SOURCE_BPF].state == SOURCE_UP;
    const struct ending *ending = &summary->ending;
    struct rise rise = series_latest_rise(summary->job->memory.lead);

    json_object_set_new(object, "exited", json_boolean(summary->exited));
    json_object_set_new(object, "oom_killed",
                        sees_kills || summary->oom_killed ? json_boolean(summary->oom_killed)
                                                          : json_null());
    json_set_quantity(object, "exit_status", ending->status < 0 ? NAN : (double)ending->status);
    json_set_quantity(object, "exit_signal", ending->signal ? (double)ending->signal : NAN);
    json_set_quantity(object, "peak_bytes", summary->peak_bytes);
    json_set_quantity(object, "peak_resident_bytes", ending->peak_resident_bytes);
    json_set_quantity(object, "latest_bytes_per_second", rise.bytes / rise.seconds);
    json_set_text(object, "nearest_limit", limit_kind_names[summary_nearest_limit(summary).kind]);
    json_object_set(object, "explanation", explanation ?: json_null());
    json_set_quantity(object, "explained_seconds",
                      explanation ? summary->explained.to_seconds : NAN);
    json_object_set_new(object, "explanation_stale",
                        explanation ? json_boolean(summary->explained.is_stale) : json_null());
    json_set_text(object, "explain_problem", summary->explained.problem);
    json_set_quantity(object, "other_shmem_bytes", summary->other_shmem_bytes);
    json_object_set_new(object, "jump", jump_of(&summary->jump));
    json_object_set_new(object, "episodes", episodes_of(summary));
    if (summary->episodes_dropped)
        json_set_quantity(object, "episodes_dropped", (double)summary->episodes_dropped);
    return object;
}
