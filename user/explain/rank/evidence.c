#include "explain/rank/evidence.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "explain/rank/malloc_memory.h"
#include "explain/rank/survival.h"

#define MAX_FINDINGS (1 << 22)

#define MIN_BLOCK_RATE (1.0 * KIB)
#define MIN_PAGE_RATE  (8.0 * KIB)
#define MIN_COPY_RATE                                                                              \
    (64.0 * KIB) /* For minutes after a fork, the interpreter's caches copy less */
#define MAPPING_WINDOW       (2.0 / 3) /* Of the run: the rest shows whether they stay */
#define FAULT_WINDOW         0.9
#define MAX_LOST_SHARE       0.9
#define SLOWED_SHARE         0.25
#define MAX_SLOWDOWN         50
#define ALWAYS_BELIEVED_RATE (256.0 * KIB)

enum page_use { PAGE_MALLOC, PAGE_ANONYMOUS, PAGE_SHARED, PAGE_COPIED, PAGE_USE_COUNT };

struct weighing {
    struct process *process;
    const struct evidence_context *context;
    struct findings findings;
    struct malloc_memory malloc_memory;
    struct survival *survival; /* The one being filled */
    double run_seconds;
};

static double since_start(const struct weighing *weighing, uint32_t ms)
{
    return ms / 1e3 - weighing->process->began_seconds;
}

static void add_survivor(struct weighing *weighing, struct survival *survival,
                         const struct explain_trace *trace, struct survivor survivor)
{
    if (stacks_is_import(weighing->process->stacks, trace))
        return;
    survivor.place = stacks_headline(weighing->process->stacks, trace);
    survival_add(survival, &survivor);
}

static double staying_rate(const struct survival *survival)
{
    double bytes = 0;

    ARRAY_EACH(survivor, &survival->survivors)
        bytes += survivor->staying_bytes;
    return bytes > 0 ? bytes / survival->window_seconds : 0;
}

static void add_finding(struct weighing *weighing, const struct survival *survival,
                        const struct survivor *survivor, struct finding finding, double scale)
{
    struct finding *added =
        survivor->staying_bytes > 0 ? ARRAY_ADD(&weighing->findings.list, MAX_FINDINGS) : NULL;

    if (!added)
        return;
    *added = finding;
    added->headline = survivor->place;
    added->bytes_per_second = scale * survivor->staying_bytes / survival->window_seconds;
}

/*
 * A busy job ran slower while it was recorded, so it leaks faster than it did then. How much slower
 * its footprint rose tells that best; failing that, the cost of the hits does.
 */
static double slowdown_of(const struct burst_result *burst, struct slope slope, double rate)
{
    double lost_share = MIN(burst->lost_seconds / burst->recorded_seconds, MAX_LOST_SHARE);
    double slowdown = 1 / (1 - lost_share);

    if (lost_share < SLOWED_SHARE || !slope_is_clear(slope) || rate <= 0)
        return slowdown;
    if (burst->gained_bytes > 0)
        slowdown = slope.middle * burst->recorded_seconds / burst->gained_bytes;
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
    return MAX(4 * (MAX(slope.high, 0) + slope.high - slope.low), ALWAYS_BELIEVED_RATE);
}

static void weigh_blocks(struct weighing *weighing)
{
    struct process *process = weighing->process;
    const struct burst_result *burst = &process->burst_result;
    struct survival survival = {
        .window_seconds = burst->recorded_seconds,
        /* With long steps a burst sees few, and two will do if the footprint agrees. */
        .min_slices = slope_is_clear(weighing->findings.slope) ? 2 : 3,
        .min_bytes_per_second = MIN_BLOCK_RATE,
        .max_bytes_per_second = believable_rate(burst, weighing->findings.slope),
    };

    ARRAY_EACH(block, &process->blocks) {
        uint64_t bytes = block->bytes - MIN(block->inherited_bytes, block->bytes);

        add_survivor(weighing, &survival, &block->trace,
                     (struct survivor){
                         .origin = block,
                         .bytes = (double)bytes,
                         .size = block->bytes,
                         .first_seconds = MAX(block->first_ms / 1e3 - burst->began_seconds, 0),
                         .last_seconds = MAX(block->last_ms / 1e3 - burst->began_seconds, 0),
                     });
    }
    ARRAY_EACH(old, &process->old_frees)
        survival_add_freed(&survival, old->bytes, old->count);
    survival_judge(&survival);

    double scale = slowdown_of(burst, weighing->findings.slope, staying_rate(&survival));

    ARRAY_EACH(survivor, &survival.survivors)
        add_finding(
            weighing, &survival, survivor,
            (struct finding){.trace = ((const struct explain_block *)survivor->origin)->trace,
                             .memory = SITE_MALLOC},
            scale);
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

/* What a mapping keeps in memory. Shared memory stays whether or not this process has touched it.
 */
static uint64_t held_bytes(struct process *process, const struct mapping *mapping)
{
    const struct region *region = regions_find(&process->target.regions, mapping->start);

    if (!region || !mapping->trace.native || mapping_is_python_arena(process, mapping))
        return 0;
    if (mapping->flags & EXPLAIN_MAP_MANAGED || region_is_shared_memory(region))
        return mapping->end - mapping->start;
    if (region->shared || mapping_is_allocator_pool(process, mapping))
        return 0;
    return target_resident_bytes(&process->target, mapping->start, mapping->end, false);
}

static void add_mapping(struct weighing *weighing, struct mapping *mapping, uint64_t bytes)
{
    double seconds = since_start(weighing, mapping->ms);

    if (bytes)
        add_survivor(weighing, weighing->survival, &mapping->trace,
                     (struct survivor){NULL, mapping, (double)bytes, mapping->end - mapping->start,
                                       seconds, seconds, 0});
}

static void add_host_mapping(void *context, struct mapping *mapping)
{
    add_mapping(context, mapping, held_bytes(((struct weighing *)context)->process, mapping));
}

static void add_gpu_mapping(void *context, struct mapping *mapping)
{
    add_mapping(context, mapping, mapping->end - mapping->start);
}

static bool has_headline(const struct findings *findings, size_t count,
                         const struct frame *headline)
{
    for (size_t i = 0; i < count; i++)
        if (findings->list.items[i].headline == headline)
            return true;
    return false;
}

static void weigh_mappings(struct weighing *weighing, const struct mappings *mappings, bool for_gpu)
{
    struct survival survival = {
        .window_seconds = MAPPING_WINDOW * weighing->run_seconds,
        .min_slices = 3,
        .min_bytes_per_second = MIN_BLOCK_RATE,
    };
    size_t block_findings = weighing->findings.list.count;
    const void *place = NULL;
    bool seen_by_allocator = false;

    weighing->survival = &survival;
    mappings_each(mappings, for_gpu ? add_gpu_mapping : add_host_mapping, weighing);
    weighing->survival = NULL;
    ARRAY_EACH(old, &mappings->old_unmaps)
        if (since_start(weighing, old->ms) <= survival.window_seconds)
            survival_add_freed(&survival, old->bytes, 1);
    survival_judge(&survival);
    ARRAY_EACH(survivor, &survival.survivors) {
        struct mapping *mapping = (struct mapping *)survivor->origin;

        if (survivor->staying_bytes <= 0)
            continue;
        if (survivor->place != place)
            seen_by_allocator = has_headline(&weighing->findings, block_findings, survivor->place);
        place = survivor->place;

        enum site_memory memory = for_gpu ? SITE_DEVICE : memory_of(weighing, mapping);

        mapping->accounted = true;
        if (memory != SITE_MALLOC || !seen_by_allocator)
            add_finding(weighing, &survival, survivor,
                        (struct finding){.trace = mapping->trace, .memory = memory}, 1);
    }
    survival_release(&survival);
}

static int compare_faults(const void *a, const void *b)
{
    const struct fault *left = a, *right = b;

    return left->page != right->page ? ORDER(left->page, right->page) : ORDER(right->ms, left->ms);
}

/* PAGE_USE_COUNT if the page is gone, or is counted with its mapping. */
static enum page_use use_of(struct weighing *weighing, const struct fault *fault)
{
    struct process *process = weighing->process;
    const struct region *region = regions_find(&process->target.regions, fault->page);
    const struct mapping *mapping = mappings_find(&process->mappings, fault->page);

    if (!region || (region->shared && !region_is_shared_memory(region)) ||
        (mapping && (mapping->accounted || mapping->ms > fault->ms)) ||
        !target_resident_bytes(&process->target, fault->page, fault->page + 1, region->shared))
        return PAGE_USE_COUNT;
    /* Later mappings are left to their own evidence, whose window ends sooner. */
    if (mapping && !mapping_is_python_arena(process, mapping) &&
        since_start(weighing, mapping->ms) > MAPPING_WINDOW * weighing->run_seconds &&
        !mapping_is_allocator_pool(process, mapping))
        return PAGE_USE_COUNT;
    if (region->shared)
        return PAGE_SHARED;
    if (fault->was_present && !mapping && weighing->context->shares_pages)
        return PAGE_COPIED;
    return malloc_memory_has(&weighing->malloc_memory, fault->page) ? PAGE_MALLOC : PAGE_ANONYMOUS;
}

static void sort_faults(struct weighing *weighing, struct survival survivals[PAGE_USE_COUNT])
{
    struct process *process = weighing->process;
    unsigned int shift = weighing->context->fault_shift;
    uint64_t previous = 0;

    ARRAY_SORT(&process->faults, compare_faults);
    ARRAY_EACH(fault, &process->faults) {
        /* A page that dropped out of the sample may have been replaced unseen. */
        bool counts = fault->page != previous && explain_samples_page(fault->page, shift);
        enum page_use use = counts ? use_of(weighing, fault) : PAGE_USE_COUNT;
        double seconds = since_start(weighing, fault->ms);

        previous = fault->page;
        if (use != PAGE_USE_COUNT)
            add_survivor(weighing, &survivals[use], &fault->trace,
                         (struct survivor){NULL, fault, ldexp(getpagesize(), (int)shift), 0,
                                           seconds, seconds, 0});
    }
}

static double host_rate(const struct findings *findings)
{
    double rate = 0;

    ARRAY_EACH(finding, &findings->list)
        rate += finding->memory == SITE_DEVICE ? 0 : finding->bytes_per_second;
    return rate;
}

static void note_overruled(struct findings *findings, const struct survival *survival)
{
    const void *place = NULL;
    double bytes = 0, most = 0;

    findings->overruled_bytes_per_second = staying_rate(survival);
    ARRAY_EACH(survivor, &survival->survivors) {
        bytes = survivor->staying_bytes + (survivor->place == place ? bytes : 0);
        place = survivor->place;
        if (bytes > most) {
            most = bytes;
            findings->overruled_at = place;
        }
    }
}

/* How much of the rate of these pages to believe. */
static double trust_in(struct weighing *weighing, enum page_use use,
                       const struct survival *survival)
{
    const struct process *process = weighing->process;
    struct findings *findings = &weighing->findings;
    double rate = staying_rate(survival);

    if (rate <= 0)
        return 0;
    if (use == PAGE_COPIED) {
        findings->copied_bytes_per_second = rate;
        return 1;
    }
    /* Pages that were given back and touched again look new, but the footprint knows better. */
    if (use != PAGE_MALLOC)
        return findings->slope.high >= rate / 4;
    if (!slope_is_clear(findings->slope))
        return 0;

    double unexplained = findings->slope.middle - host_rate(findings);
    bool allocator_was_blind = process->operator_news && unexplained > findings->slope.middle / 2;

    if (process->burst_result.conclusive && !allocator_was_blind) {
        note_overruled(findings, survival);
        return 0;
    }
    return unexplained > rate / 4 ? MIN(unexplained / rate, 1) : 0;
}

static void weigh_faults(struct weighing *weighing)
{
    static const enum page_use order[] = {PAGE_ANONYMOUS, PAGE_SHARED, PAGE_MALLOC, PAGE_COPIED};
    static const enum site_memory memories[] = {SITE_MALLOC, SITE_ANONYMOUS, SITE_SHARED,
                                                SITE_COPY_ON_WRITE};
    struct survival survivals[PAGE_USE_COUNT];

    for (size_t i = 0; i < PAGE_USE_COUNT; i++)
        survivals[i] = (struct survival){
            .window_seconds = FAULT_WINDOW * weighing->run_seconds,
            .min_slices = 4,
            .min_bytes_per_second = i == PAGE_COPIED ? MIN_COPY_RATE : MIN_PAGE_RATE,
            .min_late_share = 0.1,
        };
    sort_faults(weighing, survivals);
    for (size_t i = 0; i < PAGE_USE_COUNT; i++) {
        struct survival *survival = &survivals[order[i]];

        survival_judge(survival);

        double trust = trust_in(weighing, order[i], survival);

        ARRAY_EACH(survivor, &survival->survivors)
            if (trust > 0)
                add_finding(
                    weighing, survival, survivor,
                    (struct finding){.trace = ((const struct fault *)survivor->origin)->trace,
                                     .evidence = EVIDENCE_FIRST_TOUCHED,
                                     .memory = memories[order[i]]},
                    trust);
        survival_release(survival);
    }
}

struct findings evidence_weigh(struct process *process, const struct evidence_context *context)
{
    struct weighing weighing = {
        .process = process,
        .context = context,
        .findings.slope = slope_of(process->footprints.items, process->footprints.count),
        .malloc_memory.process = process,
        .run_seconds = process->latest_seconds - process->began_seconds,
    };

    python_forget(&process->python);
    if (process->burst_result.conclusive)
        weigh_blocks(&weighing);
    if (!process->ended) {
        weigh_mappings(&weighing, &process->mappings, false);
        weigh_faults(&weighing);
    }
    weigh_mappings(&weighing, &process->gpu.mappings, true);
    malloc_memory_release(&weighing.malloc_memory);
    return weighing.findings;
}
