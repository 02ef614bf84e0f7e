#include "explain/capture/traced_process.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "explain/python/references.h"
#include "explain/python/role.h"
#include "host/proc.h"

#define CACHE_BYTES     MIB
#define MAX_INSPECTIONS 4
#define MAX_FOOTPRINTS  20000
#define MAX_WRITES      4096
#define MAX_FAULTS      (1 << 22)

int traced_open(struct traced_process **out, const struct process_reading *reading, int memory_fd,
                struct parsers *parsers)
{
    struct traced_process *process = calloc(1, sizeof(*process));
    int err = process ? target_open(&process->target, reading, memory_fd, parsers) : -ENOMEM;

    if (err) {
        if (!process && memory_fd >= 0)
            close(memory_fd);
        free(process);
        return err;
    }
    err = target_check_opening(&process->target);
    if (err == -EPERM) {
        traced_close(process);
        return -EPERM;
    }
    process->lacks_openat2 = err == -ENOSYS;
    process->slot = -1;
    process->stacks = stacks_new(&process->target);
    process->python.memory =
        memory_new(process->target.memory_fd, &process->target.regions, CACHE_BYTES);
    if (!process->stacks || !process->python.memory) {
        traced_close(process);
        return -ENOMEM;
    }
    *out = process;
    return 0;
}

void traced_close(struct traced_process *process)
{
    if (process->burst)
        burst_finish(process->burst);
    if (process->tensors) {
        close(process->tensors->on_new.fd);
        close(process->tensors->on_delete.fd);
        free(process->tensors);
    }
    traced_pool_release(&process->pool);
    python_forget(&process->python);
    memory_free(process->python.memory);
    allocators_release(&process->allocators);
    stacks_free(process->stacks);
    mappings_release(&process->mappings);
    gpu_mappings_release(&process->gpu);
    target_close(&process->target);
    enlargements_release(&process->enlargements);
    free(process->role);
    free(process->writes.items);
    free(process->footprints.items);
    free(process->thread_counts.items);
    free(process->cpu_times.items);
    free(process->faults.items);
    free(process->blocks.items);
    free(process->old_frees.items);
    free(process);
}

void traced_refresh(struct traced_process *process, struct tracer *tracer)
{
    if (target_read_regions(&process->target, &process->target.regions))
        return;
    stacks_regions_changed(process->stacks);
    traced_pool_search(&process->pool, &process->target, process->python.memory);
    ARRAY_EACH(region, &process->target.regions.list)
        if (region->executable && region->inode)
            tracer_mark_code(tracer, region->start, region->end);
}

int traced_inspect(struct traced_process *process, struct tracer *tracer)
{
    traced_refresh(process, tracer);
    python_forget(&process->python);
    process->interpreter =
        interpreter_find(&process->target, process->python.memory, &process->python.runtime);
    if (process->interpreter == INTERPRETER_STARTING && ++process->inspections < MAX_INSPECTIONS)
        return 0;

    int slot = tracer_add_process(tracer, traced_pid(process), &process->python.runtime);

    if (slot < 0)
        return slot;
    /* An exec from now on is seen by the probes. */
    if (!target_is_running(&process->target)) {
        tracer_remove_process(tracer, traced_pid(process));
        return -ESRCH;
    }
    allocators_find(&process->allocators, &process->target);
    process->slot = slot;
    process->began_seconds = process->latest_seconds = tracer_seconds(tracer);
    return 0;
}

static struct tensor_probes *find_tensor_probes(const struct target *target)
{
    struct tensor_probes *probes = malloc(sizeof(*probes));

    if (probes && !pool_probe_find(&probes->on_new, target, HOOK_TENSOR_NEW)) {
        if (!pool_probe_find(&probes->on_delete, target, HOOK_TENSOR_DELETE))
            return probes;
        close(probes->on_new.fd);
    }
    free(probes);
    return NULL;
}

void traced_start_burst(struct traced_process *process, struct burst_options options,
                        bool job_is_busy)
{
    if (job_is_busy)
        process->tensors = find_tensor_probes(&process->target);
    options.allocators = &process->allocators;
    options.tensors = process->tensors;
    process->burst = burst_start(&options, job_is_busy);
}

void traced_cancel_bursts(struct traced_process *process)
{
    if (process->burst)
        burst_cancel(process->burst);
    if (process->pool.burst)
        burst_cancel(process->pool.burst);
}

static void count_modules(struct traced_process *process)
{
    struct python *python = &process->python;

    python_forget(python);

    uint64_t modules = python_word(python, python->runtime.modules);

    process->modules =
        MAX(process->modules, python_length(python, modules, python_type_of(python, modules)));
    process->first_modules = process->first_modules ?: process->modules;
}

static void note_cpu_time(struct traced_process *process)
{
    struct timespec time;
    struct proc_stat stat;
    clockid_t clock;
    bool is_runnable = !proc_read_stat(process->target.reading.tid, &stat) && stat.state == 'R';

    process->runnable_samples = is_runnable ? process->runnable_samples + 1 : 0;
    if (!clock_getcpuclockid(traced_pid(process), &clock) && !clock_gettime(clock, &time))
        ARRAY_ADD(&process->cpu_times, MAX_FOOTPRINTS,
                  (struct level){process->latest_seconds,
                                 (double)time.tv_sec + (double)time.tv_nsec / 1e9});
}

void traced_sample(struct traced_process *process, struct tracer *tracer)
{
    struct proc_status status;

    if (process->ended)
        return;
    if (proc_read_status(process->target.reading.tid, &status) ||
        (target_read_rights(&process->target) && !target_is_running(&process->target))) {
        process->ended = true;
        tracer_remove_process(tracer, traced_pid(process));
        traced_cancel_bursts(process);
        return;
    }
    process->latest_seconds = tracer_seconds(tracer);
    note_cpu_time(process);
    if (process->python.runtime.layout)
        count_modules(process);

    double bytes = footprint_bytes(&status.memory);

    if (!isnan(bytes))
        ARRAY_ADD(&process->footprints, MAX_FOOTPRINTS,
                  (struct level){process->latest_seconds, bytes});
    ARRAY_ADD(&process->thread_counts, MAX_FOOTPRINTS,
              (struct level){process->latest_seconds, status.threads});
}

static void measure_if_remapped(void *context, struct mapping *mapping)
{
    if (mapping->remapped && !mapping->resident_bytes)
        mapping->resident_bytes =
            target_resident_bytes(context, mapping->start, mapping->end, false);
}

void traced_measure_remapped(struct traced_process *process)
{
    mappings_each(&process->mappings, measure_if_remapped, &process->target);
}

/*
 * arm64 traps before the write. What that wrote shows at the word's next hit, and until then is
 * taken to be an addition.
 */
static void take_write(struct traced_process *process, const struct explain_event *event)
{
    bool is_ahead = event->flags & EXPLAIN_WRITE_IS_AHEAD;

    if (!ARRAY_ADD(&process->writes, MAX_WRITES,
                   (struct write){event->address, event->length + is_ahead, event->header.trace}))
        return;
    for (size_t i = process->writes.count - 1; is_ahead && i-- > 0;) {
        if (process->writes.items[i].address == event->address) {
            process->writes.items[i].value = event->length;
            break;
        }
    }
}

static void take_event(struct traced_process *process, const struct explain_event *event)
{
    const struct explain_header *header = &event->header;
    uint64_t end = event->address + event->length;

    switch (header->kind) {
    case EXPLAIN_FAULT:
        if (stacks_is_import(process->stacks, &header->trace))
            process->import_seconds = header->ms / 1e3;
        ARRAY_ADD(&process->faults, MAX_FAULTS,
                  (struct fault){event->address & -(uint64_t)getpagesize(), header->trace,
                                 header->ms, event->flags & EXPLAIN_FAULT_PRESENT});
        break;
    case EXPLAIN_WRITE:
        take_write(process, event);
        break;
    case EXPLAIN_LARGER:
        enlargements_add_block(&process->enlargements, event);
        break;
    case EXPLAIN_MMAP:
        enlargements_add_mapping(&process->enlargements, &process->mappings, event);
        mappings_add(&process->mappings,
                     &(struct mapping){event->address, end, header->trace, header->ms,
                                       .flags = (uint32_t)event->flags});
        break;
    case EXPLAIN_MUNMAP:
        mappings_remove(&process->mappings, event->address, end, header->ms);
        break;
    case EXPLAIN_MREMAP:
        mappings_remap(&process->mappings, event);
        break;
    default:
        gpu_mappings_apply(&process->gpu, event);
    }
}

void traced_take_record(struct traced_process *process, const struct explain_header *record)
{
    if (record->kind == EXPLAIN_PYTHON_STACK) {
        python_forget(&process->python);
        stacks_add_python(process->stacks, &process->python, (const void *)record);
    } else if (record->kind == EXPLAIN_NATIVE_STACK) {
        stacks_add_native(process->stacks, (const void *)record);
    } else {
        take_event(process, (const void *)record);
    }
}

char *traced_role(struct traced_process *process)
{
    if (!process->python.runtime.layout || process->ended)
        return NULL;
    if (!process->role_is_read) {
        python_forget(&process->python);
        process->role = python_role(&process->python);
        process->role_is_read = true;
    }
    return process->role ? strdup(process->role) : NULL;
}
