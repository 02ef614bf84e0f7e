#include "explain/rank/evidence.h"

#include <math.h>

#include "explain/rank/faults.h"
#include "explain/rank/pool_blocks.h"

#define MIN_BLOCK_RATE       (1.0 * KIB)
#define MIN_SLICED_BYTES     (16.0 * KIB) /* Less may be temporaries in glibc's caches */
#define MIN_ENLARGED_RATE    (32.0 * KIB)
#define MAX_LOST_SHARE       0.9
#define SLOWED_SHARE         0.25
#define MAX_SLOWDOWN         50
#define ALWAYS_BELIEVED_RATE (256.0 * KIB)

/*
 * A busy job ran slower while it was recorded, so it leaks faster than it did then. How much
 * slower its footprint rose tells that best; failing that, the cost of the hits does.
 */
static double slowdown_of(const struct burst_result *burst, struct slope slope, double rate)
{
    double lost_share = MIN(burst->lost_seconds / burst->recorded_seconds, MAX_LOST_SHARE);
    double slowdown = 1 / (1 - lost_share);

    if (lost_share < SLOWED_SHARE || !slope_is_clear(slope) || rate <= 0)
        return slowdown;
    if (burst->gained_bytes > 0)
        slowdown = MAX(slope.middle * burst->recorded_seconds / burst->gained_bytes,
                       burst->slice_count ? slowdown : 1);
    return MAX(MIN(MIN(slowdown, slope.middle / rate), MAX_SLOWDOWN), 1);
}

/*
 * Where frees were watched only briefly, a long step's temporaries look as if they stay. They are
 * found out if they would have lifted the footprint far above its noise, and it did not rise.
 */
static double believable_rate(const struct burst_result *burst, struct slope slope)
{
    if (burst->watched_to_end || slope_is_clear(slope) || isnan(slope.high))
        return 0;
    return MAX(2 * (MAX(slope.high, 0) + slope.high - slope.low), ALWAYS_BELIEVED_RATE);
}

/* Slices count all frees less all allocations. Without the blocks that stay, that leaves these. */
static void add_old_frees(struct survival *survival, const struct traced_process *process)
{
    bool is_sliced = process->burst_result.slice_count;

    ARRAY_EACH(old, &process->old_frees)
        if (is_sliced || old->count > 0)
            survival_add_freed(survival, old->bytes, old->count);
    ARRAY_EACH(block, &process->blocks)
        if (is_sliced && !block->inherited_bytes)
            survival_add_freed(survival, block->bytes, 1);
}

static void weigh_blocks(struct weighing *weighing)
{
    struct traced_process *process = weighing->process;
    const struct burst_result *burst = &process->burst_result;
    bool is_sliced = burst->slice_count;
    struct survival survival = {
        .window_seconds = burst->recorded_seconds,
        /* With long steps a burst sees few, and two will do if the footprint agrees. */
        .min_slices = slope_is_clear(weighing->evidence.slope) && !is_sliced ? 2 : 3,
        .min_bytes_per_second =
            MAX(MIN_BLOCK_RATE, is_sliced * MIN_SLICED_BYTES / burst->recorded_seconds),
        .max_bytes_per_second = believable_rate(burst, weighing->evidence.slope),
    };

    ARRAY_EACH(block, &process->blocks) {
        uint64_t bytes = block->bytes - MIN(block->inherited_bytes, block->bytes);
        bool seen_to_last = burst->watched_to_end && block->state == EXPLAIN_BLOCK_LIVE;

        /* One growing buffer passes for many survivors, so it needs more to back it. */
        if (block->last_ms != block->first_ms && !seen_to_last &&
            !slope_is_clear(weighing->evidence.slope))
            continue;
        weighing_add_survivor(weighing, &survival, &block->trace,
                              (struct survivor){
                                  .origin = block,
                                  .bytes = (double)bytes,
                                  .size = block->bytes,
                                  .first_seconds = burst_recorded_by(burst, block->first_ms / 1e3),
                                  .last_seconds = burst_recorded_by(burst, block->last_ms / 1e3),
                              });
    }
    add_old_frees(&survival, process);
    survival_judge(&survival);

    double scale = slowdown_of(burst, weighing->evidence.slope, survival_rate(&survival));

    ARRAY_EACH(survivor, &survival.survivors) {
        const struct explain_block *block = survivor->origin;

        weighing_add_rate(weighing, &survival, survivor,
                          (struct stack_rate){.trace = block->trace, .memory = SITE_MALLOC},
                          fmin(scale, burst_most_slowdown(burst, block->first_ms / 1e3)));
    }
    survival_release(&survival);
}

static enum site_memory memory_of(struct weighing *weighing, const struct mapping *mapping)
{
    const struct region *region = regions_find(&weighing->process->target.regions, mapping->start);

    if (mapping->flags & EXPLAIN_MAP_MANAGED)
        return SITE_DEVICE;
    if (region && region_is_shared_memory(region))
        return SITE_SHARED;
    return malloc_memory_has(&weighing->malloc_memory, mapping->start) ? SITE_MALLOC
                                                                       : SITE_ANONYMOUS;
}

/* What a mapping keeps in memory. Shared memory stays even if this process never touched it. */
static uint64_t held_bytes(struct traced_process *process, const struct mapping *mapping)
{
    const struct region *region = regions_find(&process->target.regions, mapping->start);

    if (!mapping->trace.native || mapping_is_python_arena(process, mapping))
        return 0;
    if (mapping->resident_bytes && !mapping_is_allocator_pool(process, mapping))
        return mapping->resident_bytes;
    if (!region)
        return 0;
    if (mapping->flags & EXPLAIN_MAP_MANAGED || region_is_shared_memory(region))
        return mapping->end - mapping->start;
    if (region->shared || mapping_is_allocator_pool(process, mapping))
        return 0;
    return target_resident_bytes(&process->target, mapping->start, mapping->end, false);
}

static void add_mapping(struct weighing *weighing, struct mapping *mapping, uint64_t bytes)
{
    double seconds = weighing_since_start(weighing, mapping->ms);

    if (bytes)
        weighing_add_survivor(weighing, weighing->survival, &mapping->trace,
                              (struct survivor){NULL, mapping, (double)bytes,
                                                mapping->end - mapping->start, seconds, seconds,
                                                0});
}

static void add_host_mapping(void *context, struct mapping *mapping)
{
    add_mapping(context, mapping, held_bytes(((struct weighing *)context)->process, mapping));
}

static void add_gpu_mapping(void *context, struct mapping *mapping)
{
    if (!pool_blocks_overrule(((struct weighing *)context)->process, &mapping->trace))
        add_mapping(context, mapping, mapping->end - mapping->start);
}

static double rate_at(const struct process_evidence *evidence, size_t count,
                      const struct frame *headline)
{
    double rate = 0;

    for (size_t i = 0; i < count; i++)
        rate += evidence->rates.items[i].headline == headline
                    ? evidence->rates.items[i].bytes_per_second
                    : 0;
    return rate;
}

static void weigh_mappings(struct weighing *weighing, const struct mappings *mappings, bool for_gpu)
{
    struct survival survival = {
        .window_seconds = MAPPING_WINDOW * weighing->run_seconds,
        .min_slices = for_gpu ? 2 : 3, /* Caching allocators map seldom */
        .min_bytes_per_second = MIN_BLOCK_RATE,
    };
    size_t block_rates = weighing->evidence.rates.count;
    const void *place = NULL;
    bool seen_by_allocator = false;

    weighing->survival = &survival;
    mappings_each(mappings, for_gpu ? add_gpu_mapping : add_host_mapping, weighing);
    weighing->survival = NULL;
    ARRAY_EACH(old, &mappings->old_unmaps)
        if (weighing_since_start(weighing, old->ms) <= survival.window_seconds)
            survival_add_freed(&survival, old->bytes, 1);
    survival_judge(&survival);
    ARRAY_EACH(survivor, &survival.survivors) {
        struct mapping *mapping = (struct mapping *)survivor->origin;

        if (survivor->staying_bytes <= 0)
            continue;
        /* Slices leave out the blocks that are mappings. */
        if (survivor->place != place && !weighing->process->burst_result.slice_count)
            seen_by_allocator = rate_at(&weighing->evidence, block_rates, survivor->place) > 0;
        place = survivor->place;

        enum site_memory memory = for_gpu ? SITE_DEVICE : memory_of(weighing, mapping);

        mapping->accounted = true;
        if (memory != SITE_MALLOC || !seen_by_allocator)
            weighing_add_rate(weighing, &survival, survivor,
                              (struct stack_rate){.trace = mapping->trace, .memory = memory}, 1);
    }
    survival_release(&survival);
}

/* No block of such a line stays, so only the footprint can bear it out. */
static void weigh_enlargements(struct weighing *weighing)
{
    struct traced_process *process = weighing->process;
    struct process_evidence *evidence = &weighing->evidence;
    const struct burst_result *burst = &process->burst_result;

    for (const struct enlargement *at = process->enlargements.table; at; at = at->hh.next) {
        double rate =
            enlargement_rate(at, at->address ? process->latest_seconds : burst->ended_seconds);

        if (rate < MIN_ENLARGED_RATE || !(evidence->slope.middle > rate / 4))
            continue;

        const struct frame *headline = stacks_headline(process->stacks, &at->trace);
        bool is_mallocs = !at->address || mapping_trace_is_allocators(process, &at->trace);

        /* The same line may also leave small blocks, or be seen both in malloc and in mmap. */
        if (rate_at(evidence, evidence->rates.count, headline) < rate / 2)
            ARRAY_ADD(&evidence->rates, SIZE_MAX,
                      (struct stack_rate){headline, at->trace, rate, EVIDENCE_ALLOCATED,
                                          is_mallocs ? SITE_MALLOC : SITE_ANONYMOUS, NULL});
    }
}

struct process_evidence evidence_weigh(struct traced_process *process,
                                       const struct evidence_context *context)
{
    struct weighing weighing = {
        .process = process,
        .context = context,
        .evidence.slope = slope_of(process->footprints.items, process->footprints.count),
        .malloc_memory.process = process,
        .run_seconds = process->latest_seconds - process->began_seconds,
    };

    python_forget(&process->python);
    if (process->burst_result.conclusive)
        weigh_blocks(&weighing);
    if (!process->ended) {
        weigh_mappings(&weighing, &process->mappings, false);
        weigh_enlargements(&weighing);
        weigh_faults(&weighing);
    }
    weigh_pool_blocks(&weighing);
    weigh_mappings(&weighing, &process->gpu.mappings, true);
    malloc_memory_release(&weighing.malloc_memory);
    return weighing.evidence;
}
