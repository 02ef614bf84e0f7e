#include "explain/capture/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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
#define SMALL_RING_BYTES  (256 * KIB)
#define BATCH_ENTRIES     1024
#define MAX_CODE_BYTES    (4 * GIB)

struct tracer {
    struct explain_bpf *bpf;
    struct ring_buffer *ring;
    struct tracer_options options;
    double start_seconds;
    bool multi_links, sees_faults;
    int slot_count;
    double faults; /* Those that the present sampling would have taken */
    double drain_deadline_seconds;
};

struct bpf_program *tracer_program(struct tracer *tracer, enum hook hook)
{
    struct bpf_program *const programs[HOOK_COUNT] = {
        [HOOK_MALLOC] = tracer->bpf->progs.enter_malloc,
        [HOOK_CALLOC] = tracer->bpf->progs.enter_calloc,
        [HOOK_ALIGNED_ALLOC] = tracer->bpf->progs.enter_aligned_alloc,
        [HOOK_POSIX_MEMALIGN] = tracer->bpf->progs.enter_posix_memalign,
        [HOOK_OPERATOR_NEW] = tracer->bpf->progs.enter_operator_new,
        [HOOK_RETURN] = tracer->bpf->progs.leave_allocator,
        [HOOK_REALLOC] = tracer->bpf->progs.enter_realloc,
        [HOOK_FREE] = tracer->bpf->progs.enter_free,
        [HOOK_POOL_BLOCK] = tracer->bpf->progs.report_pool_block,
        [HOOK_POOL_OOM] = tracer->bpf->progs.report_pool_oom,
        [HOOK_TENSOR_NEW] = tracer->bpf->progs.report_new_tensor,
        [HOOK_TENSOR_DELETE] = tracer->bpf->progs.report_deleted_tensor,
    };

    return programs[hook];
}

double tracer_seconds(const struct tracer *tracer)
{
    return clock_boot_seconds() - tracer->start_seconds;
}

static int take_record(void *context, void *data, size_t size)
{
    struct tracer *tracer = context;
    const struct explain_header *record = data;

    (void)size;
    tracer->faults += record->kind == EXPLAIN_FAULT;
    tracer->options.on_record(tracer->options.context, record);
    /* A ring that fills as fast as it empties must not keep the caller from its other work. */
    return tracer_seconds(tracer) > tracer->drain_deadline_seconds ? -EAGAIN : 0;
}

/* These stay loaded for as long as a job runs, so all that they do not need is left out. */
static void keep_to_gpu_ooms(struct explain_bpf *bpf)
{
    for (struct bpf_program *program = NULL;
         (program = bpf_object__next_program(bpf->obj, program));)
        bpf_program__set_autoload(program, program == bpf->progs.report_pool_oom ||
                                               program == bpf->progs.report_exit);
    bpf_map__set_max_entries(bpf->maps.ring, SMALL_RING_BYTES);
    bpf_map__set_max_entries(bpf->maps.thread_searches, EXPLAIN_MAX_PROCESSES);
    bpf_map__set_max_entries(bpf->maps.traces, 1);
    bpf_map__set_max_entries(bpf->maps.old_frees, 1);
    bpf_map__set_max_entries(bpf->maps.pending_calls, 1);
}

static void configure(struct tracer *tracer)
{
    enum tracer_mode mode = tracer->options.mode;
    struct explain_bpf *bpf = tracer->bpf;
    struct stat pid_namespace;

    if (stat("/proc/self/ns/pid", &pid_namespace) == 0)
        bpf->rodata->pid_namespace = (__u32)pid_namespace.st_ino;
    tracer->start_seconds = clock_boot_seconds();
    bpf->rodata->start_ns = (__u64)(tracer->start_seconds * 1e9);
    bpf->rodata->page_bytes = (__u64)getpagesize();
    bpf->bss->uvm_driver = uvm_driver_find().driver;
    bpf_program__set_autoload(bpf->progs.explain_fault,
                              bpf_support_has_target(bpf->progs.explain_fault));
    bpf_program__set_autoattach(bpf->progs.explain_fault, false);
    bpf_program__set_autoload(bpf->progs.report_exit, false);
    tracer->multi_links =
        mode != TRACER_PASSIVE && !tracer->options.plain_links && uprobes_have_multi_links();
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        bpf_program__set_autoload(tracer_program(tracer, hook),
                                  mode == TRACER_FULL && hook != HOOK_POOL_OOM);
        if (tracer->multi_links)
            uprobes_prepare_for_multi_links(tracer_program(tracer, hook));
    }
    if (mode != TRACER_FULL)
        bpf_map__set_max_entries(bpf->maps.blocks, 1);
    if (mode == TRACER_GPU_OOMS)
        keep_to_gpu_ooms(bpf);
}

int tracer_open(struct tracer **out, const struct tracer_options *options)
{
    struct tracer *tracer = calloc(1, sizeof(*tracer));
    int err = -ENOMEM;

    if (tracer && options->mode == TRACER_NONE) {
        tracer->start_seconds = clock_boot_seconds();
        *out = tracer;
        return 0;
    }
    bpf_support_init();
#ifndef __clang_analyzer__ /* It takes the generated code's own clean-up for a leak */
    if (tracer)
        tracer->bpf = explain_bpf__open();
#endif
    if (!tracer || !tracer->bpf)
        goto fail;
    tracer->options = *options;
    configure(tracer);
    err = explain_bpf__load(tracer->bpf);
    err = err ? err : explain_bpf__attach(tracer->bpf);
    if (err)
        goto fail;
    /* On arm64 this takes fentry, which older kernels load and cannot attach. */
    tracer->bpf->links.explain_fault = bpf_program__attach(tracer->bpf->progs.explain_fault);
    tracer->sees_faults = tracer->bpf->links.explain_fault;
    tracer->ring = ring_buffer__new(bpf_map__fd(tracer->bpf->maps.ring), take_record, tracer, NULL);
    if (tracer->ring) {
        *out = tracer;
        return 0;
    }
    err = -errno;
fail:
    tracer_close(tracer);
    return err;
}

void tracer_close(struct tracer *tracer)
{
    if (!tracer)
        return;
    ring_buffer__free(tracer->ring);
    explain_bpf__destroy(tracer->bpf);
    free(tracer);
}

void tracer_stop(struct tracer *tracer)
{
    if (!tracer->bpf)
        return;
    explain_bpf__detach(tracer->bpf);
    tracer->drain_deadline_seconds = tracer_seconds(tracer) + 100 * DRAIN_SECONDS;
    ring_buffer__consume(tracer->ring);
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

int tracer_put_process(struct tracer *tracer, int slot, pid_t pid,
                       const struct python_runtime *runtime)
{
    if (slot >= EXPLAIN_MAX_PROCESSES)
        return -ENOSPC;
    if (!tracer->bpf)
        return 0;
    tracer->bpf->bss->slots[slot].python = python_for_probes(runtime);
    return bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.slot_numbers), &pid, &slot, 0);
}

int tracer_add_process(struct tracer *tracer, pid_t pid, const struct python_runtime *runtime)
{
    return tracer_put_process(tracer, tracer->slot_count, pid, runtime) ?: tracer->slot_count++;
}

void tracer_remove_process(struct tracer *tracer, pid_t pid)
{
    if (tracer->bpf)
        bpf_map_delete_elem(bpf_map__fd(tracer->bpf->maps.slot_numbers), &pid);
}

void tracer_mark_code(struct tracer *tracer, uint64_t start, uint64_t end)
{
    uint64_t last = (MIN(end, start + MAX_CODE_BYTES) - 1) >> EXPLAIN_CODE_SHIFT;

    for (uint64_t granule = start >> EXPLAIN_CODE_SHIFT; tracer->bpf && granule <= last; granule++)
        tracer->bpf->bss->code_granules[granule % EXPLAIN_CODE_GRANULES] = (__u32)granule;
}

void tracer_drain(struct tracer *tracer)
{
    double now = tracer_seconds(tracer);

    if (!tracer->bpf)
        return;
    tracer->drain_deadline_seconds = now + DRAIN_SECONDS;
    ring_buffer__consume(tracer->ring);
    while (tracer->faults > MIN(FAULTS_PER_SECOND * (now + FAULT_HEAD_START), MAX_FAULTS) &&
           tracer->bpf->bss->fault_shift < MAX_FAULT_SHIFT) {
        tracer->bpf->bss->fault_shift++;
        tracer->faults /= 2;
    }
}

int tracer_wakeup_fd(const struct tracer *tracer)
{
    return tracer->bpf ? ring_buffer__epoll_fd(tracer->ring) : -1;
}

int tracer_watchpoint_program_fd(const struct tracer *tracer)
{
    return tracer->bpf ? bpf_program__fd(tracer->bpf->progs.explain_write) : -1;
}

struct tracer_status tracer_status(const struct tracer *tracer)
{
    if (!tracer->bpf)
        return (struct tracer_status){0};

    const volatile struct explain_bpf__bss *bss = tracer->bpf->bss;

    return (struct tracer_status){true,
                                  tracer->sees_faults,
                                  tracer->multi_links,
                                  bss->fault_shift,
                                  bss->events_dropped,
                                  bss->stacks_dropped,
                                  bss->blocks_dropped};
}

volatile struct explain_slot *tracer_slot(struct tracer *tracer, int slot)
{
    return &tracer->bpf->bss->slots[slot];
}

struct entry_visitor {
    void (*visit)(void *context, const void *key, const void *value);
    void *context;
};

/* In batches, which unlike a walk by keys do not start again when an entry is deleted. */
static void visit_entries(const struct bpf_map *map, struct entry_visitor visitor)
{
    size_t key_bytes = bpf_map__key_size(map), value_bytes = bpf_map__value_size(map);
    char *keys = calloc(BATCH_ENTRIES, key_bytes), *values = calloc(BATCH_ENTRIES, value_bytes);
    __u32 place = 0;

    for (int err = 0, is_first = true; !err && keys && values; is_first = false) {
        __u32 count = BATCH_ENTRIES;

        err = bpf_map_lookup_batch(bpf_map__fd(map), is_first ? NULL : &place, &place, keys, values,
                                   &count, NULL);
        for (size_t i = 0; (!err || err == -ENOENT) && i < count; i++)
            visitor.visit(visitor.context, keys + i * key_bytes, values + i * value_bytes);
    }
    free(keys);
    free(values);
}

struct selection {
    struct tracer *tracer;
    int slot;
    bool on_gpus;
    struct recorded_blocks *blocks;
};

static bool is_selected(const struct selection *selection, uint64_t key_slot)
{
    return key_slot % EXPLAIN_MAX_PROCESSES == (uint64_t)selection->slot &&
           (key_slot >> EXPLAIN_POOL_SHIFT != 0) == selection->on_gpus;
}

static void list_block(void *context, const void *key, const void *value)
{
    const struct selection *selection = context;
    struct recorded_block recorded = {*(const struct explain_block_key *)key,
                                      *(const struct explain_block *)value};

    if (is_selected(selection, recorded.key.slot))
        ARRAY_ADD(selection->blocks, EXPLAIN_MAX_BLOCKS, recorded);
}

void tracer_list_blocks(struct tracer *tracer, int slot, struct recorded_blocks *on_host)
{
    visit_entries(
        tracer->bpf->maps.blocks,
        (struct entry_visitor){list_block, &(struct selection){tracer, slot, false, on_host}});
}

void tracer_forget_block(struct tracer *tracer, const struct recorded_block *recorded)
{
    int traces = bpf_map__fd(tracer->bpf->maps.traces);
    struct explain_trace_state state;

    if (bpf_map_delete_elem(bpf_map__fd(tracer->bpf->maps.blocks), &recorded->key) ||
        bpf_map_lookup_elem(traces, &recorded->block.trace.native, &state))
        return;
    state.live_blocks--;
    bpf_map_update_elem(traces, &recorded->block.trace.native, &state, BPF_EXIST);
}

static void forget_old_frees(void *context, const void *key, const void *count)
{
    const struct selection *selection = context;

    (void)count;
    if (is_selected(selection, ((const struct explain_old_key *)key)->slot))
        bpf_map_delete_elem(bpf_map__fd(selection->tracer->bpf->maps.old_frees), key);
}

void tracer_forget_blocks(struct tracer *tracer, int slot, bool on_gpus)
{
    struct recorded_blocks blocks = {0};
    struct selection selection = {tracer, slot, on_gpus, &blocks};

    visit_entries(tracer->bpf->maps.blocks, (struct entry_visitor){list_block, &selection});
    ARRAY_EACH(recorded, &blocks)
        tracer_forget_block(tracer, recorded);
    free(blocks.items);
    visit_entries(tracer->bpf->maps.old_frees,
                  (struct entry_visitor){forget_old_frees, &selection});
}

int64_t tracer_old_frees(const struct tracer *tracer, int slot, uint64_t bytes)
{
    struct explain_old_key key = {bytes, (__u64)slot};
    int64_t count;

    return bpf_map_lookup_elem(bpf_map__fd(tracer->bpf->maps.old_frees), &key, &count) ? 0 : count;
}

static void pass_on_block(void *context, const void *key, const void *value)
{
    const struct block_visitor *visitor = context;
    const struct explain_block *block = value;

    if (block->state != EXPLAIN_BLOCK_OLD)
        visitor->block(visitor->context, ((const struct explain_block_key *)key)->slot, block);
}

static void pass_on_old_frees(void *context, const void *key, const void *value)
{
    const struct block_visitor *visitor = context;
    const struct explain_old_key *old_key = key;
    int64_t count = *(const int64_t *)value;

    if (count)
        visitor->old_frees(visitor->context, old_key->slot, old_key->bytes, count);
}

void tracer_read_blocks(struct tracer *tracer, const struct block_visitor *visitor)
{
    struct block_visitor copy = *visitor;

    if (!tracer->bpf)
        return;
    visit_entries(tracer->bpf->maps.blocks, (struct entry_visitor){pass_on_block, &copy});
    visit_entries(tracer->bpf->maps.old_frees, (struct entry_visitor){pass_on_old_frees, &copy});
}
