#include "explain/capture/explain_probes.h"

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

struct explain_probes {
    struct explain_bpf *bpf;
    struct ring_buffer *ring;
    struct explain_probes_options options;
    double start_seconds;
    bool multi_links, sees_faults;
    int slot_count;
    double faults; /* Those that the present sampling would have taken */
    double drain_deadline_seconds;
};

struct bpf_program *explain_probes_program(struct explain_probes *probes, enum hook hook)
{
    struct bpf_program *const programs[HOOK_COUNT] = {
        [HOOK_MALLOC] = probes->bpf->progs.enter_malloc,
        [HOOK_CALLOC] = probes->bpf->progs.enter_calloc,
        [HOOK_ALIGNED_ALLOC] = probes->bpf->progs.enter_aligned_alloc,
        [HOOK_POSIX_MEMALIGN] = probes->bpf->progs.enter_posix_memalign,
        [HOOK_OPERATOR_NEW] = probes->bpf->progs.enter_operator_new,
        [HOOK_RETURN] = probes->bpf->progs.leave_allocator,
        [HOOK_REALLOC] = probes->bpf->progs.enter_realloc,
        [HOOK_FREE] = probes->bpf->progs.enter_free,
    };

    return programs[hook];
}

double explain_probes_seconds(const struct explain_probes *probes)
{
    return clock_boot_seconds() - probes->start_seconds;
}

static int take_record(void *context, void *data, size_t size)
{
    struct explain_probes *probes = context;
    const struct explain_header *record = data;

    (void)size;
    probes->faults += record->kind == EXPLAIN_FAULT;
    probes->options.on_record(probes->options.context, record);
    /* A ring that fills as fast as it empties must not keep the caller from its other work. */
    return explain_probes_seconds(probes) > probes->drain_deadline_seconds ? -EAGAIN : 0;
}

static void configure(struct explain_probes *probes)
{
    struct explain_bpf *bpf = probes->bpf;
    struct stat pid_namespace;

    if (stat("/proc/self/ns/pid", &pid_namespace) == 0)
        bpf->rodata->pid_namespace = (__u32)pid_namespace.st_ino;
    probes->start_seconds = clock_boot_seconds();
    bpf->rodata->start_ns = (__u64)(probes->start_seconds * 1e9);
    bpf->bss->uvm_driver = uvm_driver_find().driver;
    probes->sees_faults = bpf_support_tracepoint_arguments("page_fault_user") > 0;
    bpf_program__set_autoload(bpf->progs.explain_fault, probes->sees_faults);
    probes->multi_links = !probes->options.passive && uprobes_have_multi_links();
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        bpf_program__set_autoload(explain_probes_program(probes, hook), !probes->options.passive);
        if (probes->multi_links)
            uprobes_prepare_for_multi_links(explain_probes_program(probes, hook));
    }
    if (probes->options.passive)
        bpf_map__set_max_entries(bpf->maps.blocks, 1);
}

int explain_probes_open(struct explain_probes **out, const struct explain_probes_options *options)
{
    struct explain_probes *probes = calloc(1, sizeof(*probes));
    int err = -ENOMEM;

    bpf_support_init();
#ifndef __clang_analyzer__ /* It takes the generated code's own clean-up for a leak */
    if (probes)
        probes->bpf = explain_bpf__open();
#endif
    if (!probes || !probes->bpf)
        goto fail;
    probes->options = *options;
    configure(probes);
    err = explain_bpf__load(probes->bpf);
    err = err ? err : explain_bpf__attach(probes->bpf);
    if (err)
        goto fail;
    probes->ring = ring_buffer__new(bpf_map__fd(probes->bpf->maps.ring), take_record, probes, NULL);
    if (probes->ring) {
        *out = probes;
        return 0;
    }
    err = -errno;
fail:
    explain_probes_close(probes);
    return err;
}

void explain_probes_close(struct explain_probes *probes)
{
    if (!probes)
        return;
    ring_buffer__free(probes->ring);
    explain_bpf__destroy(probes->bpf);
    free(probes);
}

void explain_probes_stop(struct explain_probes *probes)
{
    explain_bpf__detach(probes->bpf);
    probes->drain_deadline_seconds = explain_probes_seconds(probes) + 100 * DRAIN_SECONDS;
    ring_buffer__consume(probes->ring);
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

int explain_probes_add_process(struct explain_probes *probes, pid_t pid,
                               const struct python_runtime *runtime)
{
    int slot = probes->slot_count;

    if (slot == EXPLAIN_MAX_PROCESSES)
        return -ENOSPC;
    probes->bpf->bss->slots[slot].python = python_for_probes(runtime);

    int err = bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.slot_numbers), &pid, &slot, 0);

    return err ? err : probes->slot_count++;
}

void explain_probes_remove_process(struct explain_probes *probes, pid_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(probes->bpf->maps.slot_numbers), &pid);
}

void explain_probes_mark_code(struct explain_probes *probes, uint64_t start, uint64_t end)
{
    uint64_t last = (MIN(end, start + MAX_CODE_BYTES) - 1) >> EXPLAIN_CODE_SHIFT;

    for (uint64_t granule = start >> EXPLAIN_CODE_SHIFT; granule <= last; granule++)
        probes->bpf->bss->code_granules[granule % EXPLAIN_CODE_GRANULES] = (__u32)granule;
}

void explain_probes_drain(struct explain_probes *probes)
{
    double now = explain_probes_seconds(probes);

    probes->drain_deadline_seconds = now + DRAIN_SECONDS;
    ring_buffer__consume(probes->ring);
    while (probes->faults > MIN(FAULTS_PER_SECOND * (now + FAULT_HEAD_START), MAX_FAULTS) &&
           probes->bpf->bss->fault_shift < MAX_FAULT_SHIFT) {
        probes->bpf->bss->fault_shift++;
        probes->faults /= 2;
    }
}

struct explain_probes_status explain_probes_status(const struct explain_probes *probes)
{
    const volatile struct explain_bpf__bss *bss = probes->bpf->bss;

    return (struct explain_probes_status){probes->sees_faults, probes->multi_links,
                                          bss->fault_shift,    bss->events_dropped,
                                          bss->stacks_dropped, bss->blocks_dropped};
}

volatile struct explain_slot *explain_probes_slot(struct explain_probes *probes, int slot)
{
    return &probes->bpf->bss->slots[slot];
}

void explain_probes_read_blocks(struct explain_probes *probes, const struct block_visitor *visitor)
{
    int blocks = bpf_map__fd(probes->bpf->maps.blocks);
    int old_frees = bpf_map__fd(probes->bpf->maps.old_frees);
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
