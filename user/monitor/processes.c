#include "monitor/processes.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "host/proc.h"

/* Per-CPU counters hide some changes from the rough reading, so /proc is read this often anyway. */
#define JUDGED_REFRESH_TICKS 12
#define QUIET_REFRESH_TICKS  360

struct process *processes_find(const struct processes *processes, pid_t pid)
{
    struct process *process = NULL;

    HASH_FIND(hh, processes->table, &pid, sizeof(pid), process);
    return process;
}

static void drop(struct processes *processes, struct process *process)
{
    HASH_DEL(processes->table, process); // NOLINT(clang-analyzer-unix.Malloc)
    subject_free(process->subject);
    free(process);
}

static bool in_tree(const struct processes *processes, const struct process_reading *reading)
{
    const struct process *parent = processes_find(processes, reading->parent_pid);

    if (reading->id.pid == processes->tick->options->root_pid)
        return reading->id.start_ticks == processes->root_start_ticks;
    return parent && parent->reading.id.start_ticks <= reading->id.start_ticks;
}

static bool differs(double a, double b)
{
    return a != b && !(isnan(a) && isnan(b));
}

static void update(struct process *process, const struct process_reading *reading)
{
    const struct process_reading *before = &process->reading;
    double faults = before->counters.of[COUNTER_PAGE_FAULTS];

    for (size_t i = 0; i < COUNTER_COUNT; i++)
        process->memory_stale |= differs(before->counters.of[i], reading->counters.of[i]);
    process->memory_stale |=
        footprint_bytes(&before->memory) != footprint_bytes(&reading->memory) ||
        before->memory.file_bytes != reading->memory.file_bytes;
    process->reading = *reading;
    /* Faults on their way from a CPU to the process's entry are missed for a moment. */
    if (faults > reading->counters.of[COUNTER_PAGE_FAULTS])
        process->reading.counters.of[COUNTER_PAGE_FAULTS] = faults;
}

void processes_update(void *context, const struct process_reading *reading)
{
    struct processes *processes = context;
    struct process *process = processes_find(processes, reading->id.pid);
    uint64_t tick = processes->tick->number;
    bool replaced = false;

    if (process && !same_process(&process->reading.id, &reading->id)) {
        replaced = process->reading.id.start_ticks == reading->id.start_ticks;
        processes->on_gone(processes->context, process, replaced);
        drop(processes, process);
        process = NULL;
    }
    if (process) {
        update(process, reading);
        process->seen_tick = tick;
        return;
    }
    if (!reading->id.pid || (processes->filter && !replaced && !in_tree(processes, reading)) ||
        !(process = malloc(sizeof(*process))))
        return;
    *process = (struct process){
        .reading = *reading,
        .seen_tick = tick,
        .first_tick = tick,
        .memory = reading->memory,
        .memory_stale = true,
        .shared_bytes = NAN,
    };
    HASH_ADD(hh, processes->table, reading.id.pid, sizeof(pid_t), process);
}

void processes_sweep(struct processes *processes)
{
    for (struct process *process = processes->table, *next; process; process = next) {
        next = process->hh.next;
        if (process->seen_tick != processes->tick->number) {
            processes->on_gone(processes->context, process, false);
            drop(processes, process);
        }
    }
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

const struct host_memory *process_memory(struct process *process)
{
    struct proc_status status;

    /* If it is exiting, or we are out of descriptors, the last reading stands. */
    if (process->memory_stale && proc_read_status(process->reading.tid, &status) == 0 &&
        status.tgid == process->reading.id.pid && !isnan(footprint_bytes(&status.memory))) {
        process->memory = status.memory;
        process->hidden_bytes =
            footprint_bytes(&status.memory) - footprint_bytes(&process->reading.memory);
        process->memory_stale = false;
    }
    return &process->memory;
}

double process_start_boot_seconds(const struct process *process)
{
    return (double)process->reading.id.start_ticks / 100;
}

static char *key_of(char key[SUBJECT_KEY_SIZE], const struct process *process)
{
    const struct process_id *id = &process->reading.id;

    return text_format(key, SUBJECT_KEY_SIZE, "process %d-%llu-%llu", id->pid,
                       (unsigned long long)id->start_ticks, (unsigned long long)id->exec_id);
}

static void screen(struct processes *processes, struct process *process, struct devices *devices)
{
    const struct tick *tick = processes->tick;
    uint64_t period = process->subject ? JUDGED_REFRESH_TICKS : QUIET_REFRESH_TICKS;
    char key[SUBJECT_KEY_SIZE];

    if (tick->options->one_job || tick_is_turn(tick, period, (uint64_t)process->reading.id.pid)) {
        process->memory_stale = true;
        process_memory(process);
    } else if (process_rough_bytes(process) >= LARGE_BYTES && !process->interest.passed_over) {
        process_memory(process);
    }
    process->uses_gpu = devices_note_process(devices, &process->reading);
    selection_offer(&processes->selection, tick, &process->interest,
                    (struct standing){
                        .bytes = process_rough_bytes(process),
                        .growing = subject_is_growing(process->subject),
                        .uses_gpu = process->uses_gpu,
                        .inherited = tick->inherited && !process->interest.known &&
                                     subject_is_inherited(tick, key_of(key, process)),
                    });
}

static void judge(struct process *process, const struct tick *tick, struct devices *devices)
{
    char key[SUBJECT_KEY_SIZE];
    struct gpu_usage gpus;

    if (!process->interest.judged) {
        subject_free(process->subject);
        process->subject = NULL;
        return;
    }
    if (!process->subject)
        process->subject =
            subject_new(tick, key_of(key, process), process_start_boot_seconds(process), false);
    if (!process->subject)
        return;
    devices_begin_usage(devices, &gpus);
    devices_add_usage(devices, &process->reading, &gpus);
    subject_observe(process->subject, tick, process_memory(process), &gpus);
    subject_conclude(process->subject);
}

void processes_judge(struct processes *processes, struct devices *devices)
{
    FOR_EACH_PROCESS(process, processes)
        screen(processes, process, devices);
    selection_decide(&processes->selection, processes->tick);
    FOR_EACH_PROCESS(process, processes)
        judge(process, processes->tick, devices);
}
