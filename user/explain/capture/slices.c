#include "explain/capture/slices.h"

#include <math.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/macros.h"
#include "explain/capture/chunk.h"

/* Ranks wait for the slowest, so all processes take their slices at the same moments. */
#define FIRST_SECONDS     1.75
#define PERIOD_SECONDS    2.5
#define SHORT_RUN_PERIODS 5

#define SLICE_BUDGET_SECONDS 0.09
#define MAX_SLICE_SECONDS    1.0
#define RECORD_SHARE         0.8 /* Of those two. The rest sees the last temporaries go */
#define CHECK_SECONDS        0.4 /* For which a slice's blocks must be checked, at least */
#define MIN_SLICES           2
#define EXPLAINED_SHARE      0.75        /* Of the growth */
#define PLENTY_BLOCKS        24          /* If so many explain it, fewer slices will do */
#define TRICKLE_BYTES        (1.0 * MIB) /* And so they will if the whole run gains less */
#define UNCANCELLED_SHARE    (2.0 / 3)   /* Of the blocks of one size */
#define SPARSE_PERIODS       4
#define MIN_WORKING_SHARE    0.1

#define POLL_SECONDS      0.002
#define MAX_PAUSE_SECONDS 0.05
#define PAUSE_SHARE       0.1 /* Of the time since the slice */
#define PAUSE_PER_WORK    10
#define SMALL_BYTES       1040 /* glibc caches such blocks, which then seldom look free */

struct slices {
    struct burst_probes *probes;
    struct burst_result *result;
    struct recorded_blocks blocks; /* Those that have not been found free */
};

bool slices_are_possible(const struct burst_options *options)
{
    return options->allocators && options->allocators->only_glibc &&
           tracer_status(options->tracer).multi_links;
}

static double now_seconds(const struct slices *slices)
{
    return tracer_seconds(slices->probes->options.tracer);
}

/* Returns false if it was cancelled first. */
static bool pause_until(const struct slices *slices, double seconds)
{
    for (double left; !slices->probes->signals.cancelled;) {
        if ((left = seconds - now_seconds(slices)) <= 0)
            return true;
        clock_pause(fmin(left, MAX_PAUSE_SECONDS));
    }
    return false;
}

/* INFINITY if that would leave no time to check its blocks. */
static double next_moment(const struct slices *slices, int periods)
{
    const struct burst_options *options = &slices->probes->options;
    double period = fmax(
        fmin(PERIOD_SECONDS, fmax(options->run_seconds / SHORT_RUN_PERIODS, MAX_SLICE_SECONDS)),
        options->run_seconds / MAX_SLICES);
    double passed = now_seconds(slices) - options->began_seconds - FIRST_SECONDS;
    double moment = FIRST_SECONDS + period * (fmax(ceil(passed / period), 0) + periods - 1);

    return moment + 2 * CHECK_SECONDS < options->run_seconds ? options->began_seconds + moment
                                                             : INFINITY;
}

static void spend(struct slices *slices, struct burst_hits before, double began, double share)
{
    struct burst_probes *probes = slices->probes;
    double budget = share * SLICE_BUDGET_SECONDS * probes->options.share;

    while (burst_probes_cost_seconds(probes, before) < budget && !burst_probes_saw_fork(probes) &&
           now_seconds(slices) < began + share * MAX_SLICE_SECONDS &&
           pause_until(slices, now_seconds(slices) + POLL_SECONDS))
        continue;
}

/* Leaves the probes on. */
static void record_slice(struct slices *slices)
{
    struct burst_probes *probes = slices->probes;
    struct burst_result *result = slices->result;
    struct burst_hits before = burst_probes_hits(probes);

    if ((result->err = burst_probes_attach(probes)))
        return;

    struct burst_hits attached = burst_probes_hits(probes);
    double footprint = burst_probes_footprint(probes), began = now_seconds(slices);

    burst_probes_set_phase(probes, EXPLAIN_RECORDING);
    spend(slices, before, began, RECORD_SHARE);
    burst_probes_set_phase(probes, EXPLAIN_WATCHING_FREES);
    result->ended_seconds = now_seconds(slices);

    struct slice slice = {began, result->ended_seconds - began,
                          burst_probes_cost_seconds(probes, attached)};

    result->slices[result->slice_count++] = slice;
    result->began_seconds = result->slices[0].began_seconds;
    result->recorded_seconds += slice.recorded_seconds;
    result->lost_seconds += slice.lost_seconds;
    result->gained_bytes += burst_probes_footprint(probes) - footprint;
    spend(slices, before, began, 1);
}

/* A temporary is soon found free, so most rounds keep to the large blocks of the latest slice. */
static void drop_freed(struct slices *slices, const struct memory *memory, bool checks_all)
{
    const struct burst_options *options = &slices->probes->options;
    const struct burst_result *result = slices->result;
    double latest_ms = 1e3 * result->slices[result->slice_count - 1].began_seconds - 1;
    struct recorded_block *items = slices->blocks.items;
    size_t count = slices->blocks.count;

    for (size_t i = count; i-- > 0;) {
        struct recorded_block recorded = items[i];

        if ((checks_all ||
             (recorded.block.bytes > SMALL_BYTES && recorded.block.last_ms >= latest_ms)) &&
            !chunk_is_in_heap(memory, recorded.key.address, recorded.block.bytes)) {
            items[i] = items[--count];
            items[count] = recorded;
        }
    }
    /* Nothing can be read of a process that has ended, but what it had kept still counts. */
    if (count == slices->blocks.count || !target_is_running(options->target))
        return;
    while (slices->blocks.count > count)
        tracer_forget_block(options->tracer, &items[--slices->blocks.count]);
}

static void check_blocks_until(struct slices *slices, double end_seconds)
{
    const struct burst_options *options = &slices->probes->options;
    struct regions regions = {0};
    struct memory *memory = target_read_regions(options->target, &regions)
                                ? NULL
                                : memory_new(options->target->memory_fd, &regions, 0);
    double all_due_seconds = slices->result->ended_seconds + CHECK_SECONDS / 2;
    bool goes_on = memory;

    slices->blocks.count = 0;
    tracer_list_blocks(options->tracer, options->slot, &slices->blocks);
    while (goes_on) {
        double began = now_seconds(slices);
        bool checks_all = began >= all_due_seconds;

        drop_freed(slices, memory, checks_all);
        if (checks_all)
            all_due_seconds += 3 * (began - slices->result->ended_seconds);

        double now = now_seconds(slices);
        double pause = fmax(PAUSE_SHARE * (now - slices->result->ended_seconds),
                            PAUSE_PER_WORK * (now - began));

        goes_on = pause_until(slices, fmin(now + pause, end_seconds)) && now + pause < end_seconds;
    }
    if (memory && slices->probes->signals.cancelled)
        drop_freed(slices, memory, true);
    memory_free(memory);
    regions_release(&regions);
}

static void *detach(void *probes)
{
    burst_probes_detach(probes);
    return NULL;
}

/* Closing a link waits long after its probes are gone, and the first checks matter most. */
static void detach_and_check_until(struct slices *slices, double end_seconds)
{
    pthread_t thread;
    bool is_apart = pthread_create(&thread, NULL, detach, slices->probes) == 0;

    if (!is_apart)
        detach(slices->probes);
    if (!slices->result->err)
        check_blocks_until(slices, end_seconds);
    if (is_apart)
        pthread_join(thread, NULL);
}

static bool explains_growth(const struct slices *slices, double bytes)
{
    const struct burst_result *result = slices->result;
    double working_seconds = fmax(result->recorded_seconds - result->lost_seconds,
                                  MIN_WORKING_SHARE * result->recorded_seconds);

    return bytes >
           EXPLAINED_SHARE * working_seconds * slices->probes->signals.growth_bytes_per_second;
}

static double kept_bytes(const struct slices *slices)
{
    double bytes = 0;

    ARRAY_EACH(recorded, &slices->blocks)
        bytes += (double)recorded->block.bytes;
    return bytes;
}

DEFINE_ORDER(compare_sizes, struct recorded_block, ORDER(a->block.bytes, b->block.bytes))

/*
 * Without the sizes of which many older blocks were freed. If those were a step's temporaries, they
 * cancel a leak by chance, and only more slices even that out.
 */
static double uncancelled_bytes(struct slices *slices)
{
    const struct burst_options *options = &slices->probes->options;
    const struct recorded_block *items = slices->blocks.items;
    double bytes = 0;

    ARRAY_SORT(&slices->blocks, compare_sizes);
    for (size_t first = 0, end = 0; first < slices->blocks.count; first = end) {
        uint64_t size = items[first].block.bytes;
        double counted = 0;

        for (; end < slices->blocks.count && items[end].block.bytes == size; end++)
            counted += !items[end].block.inherited_bytes;
        if (-(double)tracer_old_frees(options->tracer, options->slot, size) >=
            UNCANCELLED_SHARE * counted)
            bytes += (double)(size * (end - first));
    }
    return bytes;
}

static bool fewer_will_do(struct slices *slices)
{
    const struct burst_probes *probes = slices->probes;

    return (slices->blocks.count >= PLENTY_BLOCKS &&
            explains_growth(slices, uncancelled_bytes(slices))) ||
           probes->signals.growth_bytes_per_second * probes->options.run_seconds < TRICKLE_BYTES;
}

void slices_take(struct burst_probes *probes, struct burst_result *result,
                 _Atomic double *enough_seconds)
{
    struct slices slices = {.probes = probes, .result = result};
    uint64_t dropped = tracer_status(probes->options.tracer).blocks_dropped;

    burst_probes_slot(probes)->is_sliced = true;
    probes->on_tensors = probes->options.tensors;
    for (double moment = next_moment(&slices, 1); pause_until(&slices, moment);) {
        if (result->err || result->slice_count == MAX_SLICES ||
            tracer_status(probes->options.tracer).blocks_dropped > dropped)
            break;
        if (probes->signals.growth_bytes_per_second <= 0) {
            moment = next_moment(&slices, 1);
            continue;
        }
        record_slice(&slices);
        if (result->slice_count >= MIN_SLICES)
            *enough_seconds = result->ended_seconds + CHECK_SECONDS;
        moment = next_moment(&slices, 1);
        detach_and_check_until(&slices, moment - MAX_PAUSE_SECONDS);
        if (probes->on_tensors && result->slice_count == 1 &&
            !explains_growth(&slices, kept_bytes(&slices))) {
            probes->on_tensors = false;
            burst_probes_forget(probes);
            *result = (struct burst_result){0};
        } else if (result->slice_count >= MIN_SLICES && fewer_will_do(&slices)) {
            moment = next_moment(&slices, SPARSE_PERIODS);
        }
    }
    /* A slice that the end of the run has cut off from its checks does not count. */
    if (result->slice_count && now_seconds(&slices) < result->ended_seconds + CHECK_SECONDS)
        result->recorded_seconds -= result->slices[result->slice_count - 1].recorded_seconds;
    result->conclusive = result->slice_count >= MIN_SLICES;
    free(slices.blocks.items);
}
