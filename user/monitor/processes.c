#include "monitor/processes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/text.h"
#include "monitor/series_causes.h"

/* Per-CPU counters hide some changes from the rough reading, so /proc is read this often anyway. */
#define JUDGED_REFRESH_TICKS 12
#define QUIET_REFRESH_TICKS  QUIET_TURN_TICKS

/* Importing PyTorch reads in several times as much of its libraries. */
#define FRAMEWORK_FILE_BYTES (16 * MIB)

struct process *processes_find(const struct processes *processes, pid_t pid)
{
    struct process *process = NULL;

    HASH_FIND(hh, processes->table, &pid, sizeof(pid), process);
    return process;
}

static struct process **resting_list(struct processes *processes, const struct process *process)
{
    return &processes->resting[process->reading.id.pid % QUIET_TURN_TICKS];
}

static void take_out(struct process **list, struct process *process)
{
    DL_DELETE(*list, process);
}

void processes_rest(struct processes *processes, struct process *process)
{
    take_out(&processes->awake, process);
    DL_PREPEND(*resting_list(processes, process), process);
    processes->resting_shmem_bytes += process->reading.memory.shmem_bytes;
    process->is_resting = true;
}

void processes_wake(struct processes *processes, struct process *process)
{
    take_out(resting_list(processes, process), process);
    DL_PREPEND(processes->awake, process);
    processes->resting_shmem_bytes -= process->reading.memory.shmem_bytes;
    process->is_resting = false;
}

struct process *processes_resting_and_due(const struct processes *processes)
{
    return processes->resting[tick_phase_in_turn(processes->tick, QUIET_TURN_TICKS)];
}

static void drop(struct processes *processes, struct process *process)
{
    processes->wake(processes->context, process);
    take_out(&processes->awake, process);
    HASH_DEL(processes->table, process); // NOLINT(clang-analyzer-unix.Malloc)
    series_set_free(process->series);
    free(process->pool);
    free(process);
}

static bool in_tree(const struct processes *processes, const struct process_reading *reading)
{
    const struct process *parent = processes_find(processes, reading->parent_pid);

    if (reading->id.pid == processes->options->root_pid)
        return reading->id.start_ticks == processes->sources->root_start_ticks;
    return parent && parent->reading.id.start_ticks <= reading->id.start_ticks;
}

static bool anon_may_differ(const struct process_reading *a, const struct process_reading *b)
{
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        if (values_differ(a->counters.of[i], b->counters.of[i]))
            return true;
    return a->memory.anon_bytes != b->memory.anon_bytes;
}

static bool rest_of_status_differs(const struct process_reading *a, const struct process_reading *b)
{
    return a->memory.shmem_bytes != b->memory.shmem_bytes ||
           a->memory.file_bytes != b->memory.file_bytes ||
           a->memory.swap_bytes != b->memory.swap_bytes ||
           a->memory.hugetlb_bytes != b->memory.hugetlb_bytes || a->owner_uid != b->owner_uid;
}

/* In what screening looks at besides memory. */
static bool standing_differs(const struct process_reading *a, const struct process_reading *b)
{
    for (enum gauge_kind kind = 0; kind < PROCESS_GAUGES; kind++)
        if (values_differ(a->gauges[kind].used, b->gauges[kind].used) ||
            values_differ(a->gauges[kind].limit, b->gauges[kind].limit))
            return true;
    return a->threads != b->threads || a->uvm_events_lost != b->uvm_events_lost ||
           a->forked != b->forked;
}

static void update(struct processes *processes, struct process *process,
                   const struct process_reading *reading)
{
    const struct process_reading *before = &process->reading;
    double faults = before->counters.of[COUNTER_PAGE_FAULTS];
    bool is_status_stale = rest_of_status_differs(before, reading);
    bool is_stale = is_status_stale || anon_may_differ(before, reading);

    if (is_stale || standing_differs(before, reading))
        processes->wake(processes->context, process);
    process->memory_stale |= is_stale;
    process->status_stale |= is_status_stale;
    process->seen_listing = processes->listings;
    process->reading = *reading;
    /* Faults on their way from a CPU to the process's entry are missed for a moment. */
    if (faults > reading->counters.of[COUNTER_PAGE_FAULTS])
        process->reading.counters.of[COUNTER_PAGE_FAULTS] = faults;
}

static void take_reading(void *context, const struct process_reading *reading)
{
    struct processes *processes = context;
    struct process *process = processes_find(processes, reading->id.pid);
    bool replaced = false;

    if (process && !same_process(&process->reading.id, &reading->id)) {
        replaced = process->reading.id.start_ticks == reading->id.start_ticks;
        processes->wake(processes->context, process);
        if (replaced)
            processes->on_exec(processes->context, process);
        drop(processes, process);
        process = NULL;
    }
    if (process) {
        update(processes, process, reading);
        return;
    }
    if (!reading->id.pid ||
        (processes->sources->lists_beyond_tree && !replaced && !in_tree(processes, reading)) ||
        !(process = malloc(sizeof(*process))))
        return;
    *process = (struct process){
        .reading = *reading,
        .seen_listing = processes->listings,
        .first_tick = processes->tick->number,
        .memory = reading->memory,
        .memory_stale = true,
        .status_stale = true,
        .shared_bytes = NAN,
    };
    HASH_ADD(hh, processes->table, reading.id.pid, sizeof(pid_t), process);
    DL_APPEND(processes->awake, process);
}

static void take_exit(void *context, pid_t pid)
{
    struct process *process = processes_find(context, pid);

    if (process)
        drop(context, process);
}

static int list(struct processes *processes, process_visitor *visit)
{
    struct sources *sources = processes->sources;

    processes->listings++;

    int err = sources->list_processes(sources, visit, take_exit, processes);

    if (err || sources->lists_changes)
        return err;
    for (struct process *process = processes->table, *next; process; process = next) {
        next = process->hh.next;
        if (process->seen_listing != processes->listings)
            drop(processes, process);
    }
    return 0;
}

int processes_list(struct processes *processes)
{
    return list(processes, take_reading);
}

static void take_between_ticks(void *context, const struct process_reading *reading)
{
    struct processes *processes = context;
    struct process *process = processes_find(processes, reading->id.pid);
    bool is_new = !process || !same_process(&process->reading.id, &reading->id);

    take_reading(processes, reading);
    /* It gets as long to settle in its cgroup as if the next tick had found it. */
    if (is_new && (process = processes_find(processes, reading->id.pid)))
        process->first_tick++;
}

int processes_list_again(struct processes *processes)
{
    return list(processes, take_between_ticks);
}

void processes_clear(struct processes *processes)
{
    while (processes->table)
        drop(processes, processes->table); // NOLINT(clang-analyzer-unix.Malloc)
    selection_clear(&processes->selection);
}

double process_rough_bytes(const struct process *process)
{
    return fmax(footprint_bytes(&process->reading.memory) + process->hidden_bytes, 0);
}

/*
 * Usually nothing else has changed, which statm confirms. It cannot show swap, and the listing may
 * not, so it serves only while the node has nothing there.
 */
static bool read_only_anon(struct process *process, struct sources *sources)
{
    struct host_memory *memory = &process->memory;
    struct proc_statm statm;

    if (process->status_stale || !sources->read_statm || sources->node.swap_used_bytes != 0 ||
        memory->swap_bytes != 0 || process->reading.tid != process->reading.id.pid ||
        sources->read_statm(sources, process->reading.tid, &statm) ||
        statm.file_and_shmem_bytes != memory->file_bytes + memory->shmem_bytes)
        return false;
    memory->anon_bytes = statm.anon_bytes;
    return true;
}

static bool read_status(struct process *process, struct sources *sources)
{
    struct proc_status status;

    if (sources->read_status(sources, process->reading.tid, &status) ||
        status.tgid != process->reading.id.pid || isnan(footprint_bytes(&status.memory)))
        return false;
    process->memory = status.memory;
    process->uid = status.is_set_id ? 0 : status.uid;
    process->has_uid = true;
    return true;
}

const struct host_memory *process_memory(struct process *process, struct sources *sources)
{
    /* If it is exiting, or we are out of descriptors, the last reading stands. */
    if (process->memory_stale &&
        (read_only_anon(process, sources) || read_status(process, sources))) {
        process->hidden_bytes =
            footprint_bytes(&process->memory) - footprint_bytes(&process->reading.memory);
        process->memory_stale = process->status_stale = false;
    }
    return &process->memory;
}

double process_start_boot_seconds(const struct process *process)
{
    return (double)process->reading.id.start_ticks / 100;
}

static char *key_of(char key[SERIES_KEY_SIZE], const struct process *process)
{
    const struct process_id *id = &process->reading.id;

    return text_format(key, SERIES_KEY_SIZE, "process %d-%llu-%llu", id->pid,
                       (unsigned long long)id->start_ticks, (unsigned long long)id->exec_id);
}

static bool has_pool(const struct process *process)
{
    return process && process->pool && process->pool->state == POOL_READ;
}

/* CUDA cannot be used after a fork from a process that has used it. */
static bool may_have_pool(const struct processes *processes, const struct process *process)
{
    const struct process_reading *reading = &process->reading;
    const struct process *parent =
        reading->forked ? processes_find(processes, reading->parent_pid) : NULL;

    if (process->uses_gpu || has_pool(process))
        return true;
    if (parent && parent->pool)
        return !has_pool(parent);
    return process->pool || reading->memory.file_bytes >= FRAMEWORK_FILE_BYTES ||
           process->memory.file_bytes >= FRAMEWORK_FILE_BYTES;
}

static void update_pool(struct processes *processes, struct process *process,
                        const struct devices *devices)
{
    struct sources *sources = processes->sources;

    process->may_have_pool = may_have_pool(processes, process);

    const struct pool_reading *latest =
        process->may_have_pool ? sources->read_pool(sources, &process->reading, process->uses_gpu)
                               : NULL;

    processes->pools_dropped += !latest && process->uses_gpu;
    if (!latest || latest->state == POOL_ABSENT) {
        free(process->pool);
        process->pool = NULL;
        return;
    }
    if (!process->pool && !(process->pool = calloc(1, sizeof(*process->pool))))
        return;

    struct pool_reading pool = *latest;

    /* A device stays on the GPU that it was once found to be on. */
    for (size_t i = 0; i < MIN(pool.count, process->pool->count); i++)
        if (!pool.devices[i].uuid[0] && pool.devices[i].index == process->pool->devices[i].index)
            memcpy(pool.devices[i].uuid, process->pool->devices[i].uuid, DEVICE_SIZE);
    devices_place_pool(devices, &process->reading, &pool);
    sources->devices.has_new_gpu |= pool.count > process->pool->count;
    *process->pool = pool;
    process->uses_gpu |= has_pool(process);
}

static void screen(struct processes *processes, struct process *process, struct devices *devices)
{
    const struct tick *tick = processes->tick;
    uint64_t period = process->series ? JUDGED_REFRESH_TICKS : QUIET_REFRESH_TICKS;
    char key[SERIES_KEY_SIZE];

    if (processes->options->one_job ||
        tick_is_turn(tick, period, (uint64_t)process->reading.id.pid)) {
        process->memory_stale = process->status_stale = true;
        process_memory(process, processes->sources);
    } else if (process_rough_bytes(process) >= LARGE_BYTES && !process->interest.passed_over) {
        process_memory(process, processes->sources);
    }
    process->uses_gpu = devices_note_process(devices, &process->reading);
    if (processes->options->pools)
        update_pool(processes, process, devices);
    selection_offer(
        &processes->selection, tick->seconds, &process->interest,
        (struct standing){
            .bytes = process_rough_bytes(process),
            .is_alarm = series_set_is_alarm(process->series),
            .uses_gpu = process->uses_gpu,
            .inherited = *processes->inherited && !process->interest.known &&
                         series_set_is_inherited(*processes->inherited, key_of(key, process)),
        });
}

static void judge(const struct processes *processes, struct process *process,
                  struct devices *devices)
{
    char key[SERIES_KEY_SIZE];
    struct gpu_usage gpus;

    if (!process->interest.judged) {
        series_set_free(process->series);
        process->series = NULL;
        return;
    }
    if (!process->series)
        process->series =
            series_set_new(processes->options, processes->inherited, key_of(key, process),
                           process_start_boot_seconds(process), false);
    if (!process->series)
        return;
    devices_begin_usage(devices, &gpus);
    devices_add_usage(devices, &process->reading, process->pool, &gpus);
    series_set_observe(process->series, processes->tick,
                       process_memory(process, processes->sources), &gpus);
    series_set_conclude(process->series);
}

void processes_judge(struct processes *processes, struct devices *devices)
{
    FOR_EACH_AWAKE_PROCESS(process, processes)
        screen(processes, process, devices);
    selection_decide(&processes->selection);
    FOR_EACH_AWAKE_PROCESS(process, processes)
        judge(processes, process, devices);
}
