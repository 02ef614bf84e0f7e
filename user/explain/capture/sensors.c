#include "explain/capture/sensors.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/macros.h"
#include "device/uvm_driver.h"
#include "explain.skel.h"
#include "explain/capture/uprobes.h"
#include "probe/support.h"

#define FAULTS_PER_SECOND 1500.0 /* Each costs the target a few microseconds */
#define FAULT_HEAD_START  2.0    /* Seconds' worth that may come at once */
#define MAX_FAULTS        500000.0
#define MAX_FAULT_SHIFT   16
#define DRAIN_SECONDS     0.1
#define MAX_CODE_BYTES    (4 * GIB)

struct sensors {
    struct explain_bpf *bpf;
    struct ring_buffer *ring;
    struct sensors_options options;
    double start_seconds;
    bool multi_links, sees_faults;
    int slot_count;
    double faults; /* Those that the present sampling would have taken */
    double drain_deadline_seconds;
};

struct bpf_program *sensors_program(struct sensors *sensors, enum hook hook)
{
    struct bpf_program *const programs[HOOK_COUNT] = {
        [HOOK_MALLOC] = sensors->bpf->progs.enter_malloc,
        [HOOK_CALLOC] = sensors->bpf->progs.enter_calloc,
        [HOOK_ALIGNED_ALLOC] = sensors->bpf->progs.enter_aligned_alloc,
        [HOOK_POSIX_MEMALIGN] = sensors->bpf->progs.enter_posix_memalign,
        [HOOK_OPERATOR_NEW] = sensors->bpf->progs.enter_operator_new,
        [HOOK_RETURN] = sensors->bpf->progs.leave_allocator,
        [HOOK_REALLOC] = sensors->bpf->progs.enter_realloc,
        [HOOK_FREE] = sensors->bpf->progs.enter_free,
    };

    return programs[hook];
}

double sensors_seconds(const struct sensors *sensors)
{
    return clock_boot_seconds() - sensors->start_seconds;
}

static int take_record(void *context, void *data, size_t size)
{
    struct sensors *sensors = context;
    const struct explain_header *record = data;

    (void)size;
    sensors->faults += record->kind == EXPLAIN_FAULT;
    sensors->options.on_record(sensors->options.context, record);
    /* A ring that fills as fast as it empties must not keep the caller from its other work. */
    return sensors_seconds(sensors) > sensors->drain_deadline_seconds ? -EAGAIN : 0;
}

static void configure(struct sensors *sensors)
{
    struct explain_bpf *bpf = sensors->bpf;
    struct stat pid_namespace;

    if (stat("/proc/self/ns/pid", &pid_namespace) == 0)
        bpf->rodata->pid_namespace = (__u32)pid_namespace.st_ino;
    sensors->start_seconds = clock_boot_seconds();
    bpf->rodata->start_ns = (__u64)(sensors->start_seconds * 1e9);
    bpf->bss->uvm_driver = uvm_driver_find().driver;
    sensors->sees_faults = bpf_support_tracepoint_arguments("page_fault_user") > 0;
    bpf_program__set_autoload(bpf->progs.explain_fault, sensors->sees_faults);
    sensors->multi_links = !sensors->options.passive && uprobes_have_multi_links();
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        bpf_program__set_autoload(sensors_program(sensors, hook), !sensors->options.passive);
        if (sensors->multi_links)
            uprobes_prepare_for_multi_links(sensors_program(sensors, hook));
    }
    if (sensors->options.passive)
        bpf_map__set_max_entries(bpf->maps.blocks, 1);
}

int sensors_open(struct sensors **out, const struct sensors_options *options)
{
    struct sensors *sensors = calloc(1, sizeof(*sensors));
    int err = -ENOMEM;

    bpf_support_init();
#ifndef __clang_analyzer__ /* It takes the generated code's own clean-up for a leak */
    if (sensors)
        sensors->bpf = explain_bpf__open();
#endif
    if (!sensors || !sensors->bpf)
        goto fail;
    sensors->options = *options;
    configure(sensors);
    err = explain_bpf__load(sensors->bpf);
    err = err ? err : explain_bpf__attach(sensors->bpf);
    if (err)
        goto fail;
    sensors->ring =
        ring_buffer__new(bpf_map__fd(sensors->bpf->maps.ring), take_record, sensors, NULL);
    if (sensors->ring) {
        *out = sensors;
        return 0;
    }
    err = -errno;
fail:
    sensors_close(sensors);
    return err;
}

void sensors_close(struct sensors *sensors)
{
    if (!sensors)
        return;
    ring_buffer__free(sensors->ring);
    explain_bpf__destroy(sensors->bpf);
    free(sensors);
}

void sensors_stop(struct sensors *sensors)
{
    explain_bpf__detach(sensors->bpf);
    sensors->drain_deadline_seconds = sensors_seconds(sensors) + 100 * DRAIN_SECONDS;
    ring_buffer__consume(sensors->ring);
}

static struct explain_python python_for_probes(const struct python_runtime *runtime)
{
    const struct python_layout *layout = runtime->layout;

    if (!layout)
        return (struct explain_python){0};
    return (struct explain_python){
        .threads = runtime->threads,
        .thread_next = THREAD_NEXT,
        .thread_id = (__u16)layout->thread_id,
        .thread_frame = (__u16)layout->thread_frame,
        .cframe_frame = (__s16)layout->cframe_frame,
        .frame_previous = (__u16)layout->frame_previous,
        .frame_code = (__u16)layout->frame_code,
        .frame_position = (__u16)layout->frame_position,
        .position_bytes = layout->minor < 11 ? sizeof(int) : sizeof(void *),
    };
}

int sensors_add_process(struct sensors *sensors, pid_t pid, const struct python_runtime *runtime)
{
    int slot = sensors->slot_count;

    if (slot == EXPLAIN_MAX_PROCESSES)
        return -ENOSPC;
    sensors->bpf->bss->slots[slot].python = python_for_probes(runtime);

    int err = bpf_map_update_elem(bpf_map__fd(sensors->bpf->maps.slot_numbers), &pid, &slot, 0);

    return err ? err : sensors->slot_count++;
}

void sensors_remove_process(struct sensors *sensors, pid_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(sensors->bpf->maps.slot_numbers), &pid);
}

void sensors_mark_code(struct sensors *sensors, uint64_t start, uint64_t end)
{
    uint64_t last = (MIN(end, start + MAX_CODE_BYTES) - 1) >> EXPLAIN_CODE_SHIFT;

    for (uint64_t granule = start >> EXPLAIN_CODE_SHIFT; granule <= last; granule++)
        sensors->bpf->bss->code_granules[granule % EXPLAIN_CODE_GRANULES] = (__u32)granule;
}

void sensors_drain(struct sensors *sensors)
{
    double now = sensors_seconds(sensors);

    sensors->drain_deadline_seconds = now + DRAIN_SECONDS;
    ring_buffer__consume(sensors->ring);
    while (sensors->faults > MIN(FAULTS_PER_SECOND * (now + FAULT_HEAD_START), MAX_FAULTS) &&
           sensors->bpf->bss->fault_shift < MAX_FAULT_SHIFT) {
        sensors->bpf->bss->fault_shift++;
        sensors->faults /= 2;
    }
}

struct sensors_status sensors_status(const struct sensors *sensors)
{
    const volatile struct explain_bpf__bss *bss = sensors->bpf->bss;

    return (struct sensors_status){sensors->sees_faults, sensors->multi_links, bss->fault_shift,
                                   bss->events_dropped,  bss->stacks_dropped,  bss->blocks_dropped};
}

volatile struct explain_slot *sensors_slot(struct sensors *sensors, int slot)
{
    return &sensors->bpf->bss->slots[slot];
}

void sensors_read_blocks(struct sensors *sensors, const struct block_visitor *visitor)
{
    int blocks = bpf_map__fd(sensors->bpf->maps.blocks);
    int old_frees = bpf_map__fd(sensors->bpf->maps.old_frees);
    struct explain_block_key key;
    struct explain_old_key old_key;
    struct explain_block block;
    int64_t count;

    for (const void *last = NULL; !bpf_map_get_next_key(blocks, last, &key); last = &key)
        if (!bpf_map_lookup_elem(blocks, &key, &block) && block.state != EXPLAIN_BLOCK_OLD)
            visitor->block(visitor->context, key.slot, &block);
    for (const void *last = NULL; !bpf_map_get_next_key(old_frees, last, &old_key); last = &old_key)
        if (!bpf_map_lookup_elem(old_frees, &old_key, &count) && count > 0)
            visitor->old_frees(visitor->context, old_key.slot, old_key.bytes, count);
}
