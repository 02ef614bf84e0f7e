#include "explain/rank/faults.h"

#include <math.h>
#include <unistd.h>

#define MIN_PAGE_RATE     (8.0 * KIB)
#define MIN_COPY_RATE     (64.0 * KIB) /* After a fork, CPython's own caches copy up to half this */
#define MIN_UNPROBED_RATE (1.0 * MIB)
#define BRIEF_SHARE       0.1 /* Of the run */
#define TRICKLE_SHARE     0.1 /* Of the growth */
#define FAULT_WINDOW      0.9

enum page_use { PAGE_MALLOC, PAGE_ANONYMOUS, PAGE_SHARED, PAGE_COPIED, PAGE_USE_COUNT };

DEFINE_ORDER(compare_faults, struct fault, ORDER(a->page, b->page) ?: ORDER(b->ms, a->ms))

/* PAGE_USE_COUNT if the page is gone, or is counted with its mapping. */
static enum page_use use_of(struct weighing *weighing, const struct fault *fault)
{
    struct traced_process *process = weighing->process;
    const struct region *region = regions_find(&process->target.regions, fault->page);
    const struct mapping *mapping = mappings_find(&process->mappings, fault->page);

    if (!region || (region->shared && !region_is_shared_memory(region)) ||
        (mapping && (mapping->accounted || mapping->ms > fault->ms)) ||
        !target_resident_bytes(&process->target, fault->page, fault->page + 1, region->shared))
        return PAGE_USE_COUNT;
    /* Later mappings are left to their own evidence, whose window ends sooner. */
    if (mapping && !mapping_is_python_arena(process, mapping) &&
        weighing_since_start(weighing, mapping->ms) > MAPPING_WINDOW * weighing->run_seconds &&
        !mapping_is_allocator_pool(process, mapping))
        return PAGE_USE_COUNT;
    if (region->shared)
        return PAGE_SHARED;
    if (fault->was_present && !mapping && weighing->context->shares_pages)
        return PAGE_COPIED;
    return malloc_memory_has(&weighing->malloc_memory, fault->page) ? PAGE_MALLOC : PAGE_ANONYMOUS;
}

/* One fault brings in a huge page. Many within one mean that the kernel joined them later. */
static double bytes_of(const struct traced_process *process, const struct fault *fault)
{
    const struct fault *first = process->faults.items, *last = first + process->faults.count - 1;
    uint64_t huge_bytes = huge_page_bytes(), extent = fault->page / huge_bytes;
    bool is_alone = (fault == first || fault[-1].page / huge_bytes != extent) &&
                    (fault == last || fault[1].page / huge_bytes != extent);

    return is_alone && target_in_huge_page(&process->target, fault->page) ? (double)huge_bytes
                                                                          : (double)getpagesize();
}

static void sort_faults(struct weighing *weighing, struct survival survivals[PAGE_USE_COUNT])
{
    struct traced_process *process = weighing->process;
    unsigned int shift = weighing->context->fault_shift;
    uint64_t previous = 0;

    ARRAY_SORT(&process->faults, compare_faults);
    ARRAY_EACH(fault, &process->faults) {
        /* A page that dropped out of the sample may have been replaced unseen. */
        bool counts = fault->page != previous && explain_samples_page(fault->page, shift);
        enum page_use use = counts ? use_of(weighing, fault) : PAGE_USE_COUNT;
        double seconds = weighing_since_start(weighing, fault->ms);

        previous = fault->page;
        if (use != PAGE_USE_COUNT)
            weighing_add_survivor(weighing, &survivals[use], &fault->trace,
                                  (struct survivor){NULL, fault,
                                                    ldexp(bytes_of(process, fault), (int)shift), 0,
                                                    seconds, seconds, 0});
    }
}

static double host_rate(const struct process_evidence *evidence)
{
    double rate = 0;

    ARRAY_EACH(stack_rate, &evidence->rates)
        rate += stack_rate->memory == SITE_DEVICE ? 0 : stack_rate->bytes_per_second;
    return rate;
}

static void note_overruled(struct process_evidence *evidence, const struct survival *survival)
{
    const void *place = NULL;
    double bytes = 0, most = 0;

    evidence->overruled_bytes_per_second = survival_rate(survival);
    ARRAY_EACH(survivor, &survival->survivors) {
        bytes = survivor->staying_bytes + (survivor->place == place ? bytes : 0);
        place = survivor->place;
        if (bytes > most) {
            most = bytes;
            evidence->overruled_at = place;
        }
    }
}

bool faults_outweigh_burst(const struct burst_result *burst, double run_seconds,
                           struct growth_rates rates)
{
    bool was_brief = burst->recorded_seconds < BRIEF_SHARE * run_seconds;

    if (burst->watched_to_end || rates.explained >= rates.footprint / 2)
        return false;
    if (rates.touched < MIN_UNPROBED_RATE)
        return was_brief && rates.explained == 0;
    return was_brief || rates.explained < TRICKLE_SHARE * rates.footprint;
}

/* How much of the rate of these pages to believe. */
static double trust_in(struct weighing *weighing, enum page_use use,
                       const struct survival *survival)
{
    const struct traced_process *process = weighing->process;
    struct process_evidence *evidence = &weighing->evidence;
    double rate = survival_rate(survival);

    if (rate <= 0)
        return 0;
    if (use == PAGE_COPIED) {
        evidence->copied_bytes_per_second = rate;
        return 1;
    }
    /* Pages that were given back and touched again look new, but the footprint knows better. */
    if (use != PAGE_MALLOC)
        return evidence->slope.high >= rate / 4;
    if (!slope_is_clear(evidence->slope))
        return 0;

    struct growth_rates rates = {evidence->slope.middle, host_rate(evidence), rate};
    double unexplained = rates.footprint - rates.explained;
    bool allocator_was_blind =
        (process->operator_news && unexplained > rates.footprint / 2) ||
        faults_outweigh_burst(&process->burst_result, weighing->run_seconds, rates);

    /* Workers run the same code, and a young one's heap swells for a while without any leak. */
    if ((process->burst_result.conclusive && !allocator_was_blind) ||
        ((process->burst_left_to_siblings || process->burst_result.was_withheld) &&
         rate < MIN_UNPROBED_RATE)) {
        note_overruled(evidence, survival);
        return 0;
    }
    return unexplained > rate / 4 ? MIN(unexplained / rate, 1) : 0;
}

void weigh_faults(struct weighing *weighing)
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
                weighing_add_rate(
                    weighing, survival, survivor,
                    (struct stack_rate){.trace = ((const struct fault *)survivor->origin)->trace,
                                        .evidence = EVIDENCE_FIRST_TOUCHED,
                                        .memory = memories[order[i]]},
                    trust);
        survival_release(survival);
    }
}
