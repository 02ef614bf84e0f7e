#include "explain/assembly.h"

#include <errno.h>

#include "base/units.h"
#include "explain/rank/holder_lines.h"
#include "explain/rank/holders.h"
#include "explain/rank/sites.h"

#define FRAGMENTING_BYTES_PER_SECOND (32.0 * KIB)

/* 0 unless that is clear. */
static double free_rate_of(const struct watcher_findings *watched)
{
    struct level levels[HEAP_LOOKS];
    size_t count = 0;

    for (int i = 0; i < HEAP_LOOKS; i++)
        if (watched->free_bytes.at[i] >= 0)
            levels[count++] = (struct level){watched->seconds.at[i], watched->free_bytes.at[i]};

    struct slope slope = slope_of(levels, count);

    return slope_is_clear(slope) ? slope.middle : 0;
}

static struct process_growth growth_of(struct assembly *assembly, struct traced_process *process,
                                       const struct watcher_findings *watched)
{
    struct slope slope = slope_of(process->footprints.items, process->footprints.count);
    /* Free space that was never touched, or that was given back, is no part of the footprint. */
    double free_rate = slope_is_clear(slope) ? MIN(free_rate_of(watched), slope.middle) : 0;

    /* Then the new pages were touched for temporaries, as the burst found. */
    if (free_rate > slope.middle / 2 && process->burst_result.conclusive)
        ARRAY_EACH(site, &assembly->explanation->sites)
            if (site->pid == traced_pid(process) && site->memory == SITE_MALLOC &&
                site->evidence == EVIDENCE_FIRST_TOUCHED)
                site->bytes_per_second = 0;

    struct process_growth growth = {sites_host_rate(assembly->explanation, traced_pid(process)),
                                    .rise = slope.middle > 0 ? slope.middle : 0};

    growth.filling =
        slope_in_both_halves(process->footprints.items, process->footprints.count) - free_rate;
    growth.is_fragmenting = free_rate >= MAX(2 * growth.staying, FRAGMENTING_BYTES_PER_SECOND) &&
                            free_rate >= slope.middle / 2;
    ARRAY_EACH(site, &assembly->explanation->sites)
        growth.has_device_sites |= site->pid == traced_pid(process) && site->memory == SITE_DEVICE;
    assembly->free_bytes_per_second += free_rate;
    return growth;
}

static void dismiss_trickle(struct assembly *assembly, pid_t pid)
{
    ARRAY_EACH(site, &assembly->explanation->sites) {
        if (site->pid != pid || site->memory == SITE_DEVICE)
            continue;
        if (site->bytes_per_second > assembly->trickle.most) {
            assembly->trickle.most = site->bytes_per_second;
            frame_describe(assembly->trickle.place, sizeof(assembly->trickle.place), &site->where,
                           false);
        }
        assembly->trickle.total += site->bytes_per_second;
        site->bytes_per_second = 0;
    }
}

static void label_holders(struct grown_list *list, struct traced_process *process)
{
    ARRAY_EACH(grown, list) {
        grown->holder.pid = traced_pid(process);
        grown->holder.role = traced_role(process);
        holder_lines_find_keeper(process, grown);
    }
}

/* Returns whether any holder counts. */
static bool weigh_heap(struct assembly *assembly, struct traced_process *process,
                       struct heap_findings *heap, const struct process_growth *growth)
{
    bool any_counts = false;

    label_holders(&heap->grown, process);
    label_holders(&heap->largest, process);
    ARRAY_EACH(type, &heap->types)
        type->pid = traced_pid(process);
    /* What a forked worker seems to hold is mostly its parent's. */
    ARRAY_EACH(grown, &heap->largest)
        grown->score = process->slot && process->target.reading.forked ? 0 : grown->holder.bytes;
    if (holders_score(&heap->grown, growth))
        dismiss_trickle(assembly, traced_pid(process));
    holder_lines_finish(assembly->explanation, &assembly->sources, process, &heap->grown);
    ARRAY_EACH(grown, &heap->grown)
        any_counts |= grown->score > 0;
    assembly->hints.collector_is_off |= any_counts && heap->collector_is_off;
    assembly->heaps[assembly->heap_count++] = heap;
    return any_counts;
}

static void add_heap(struct assembly *assembly, struct traced_process *process)
{
    const struct watcher_findings *watched =
        watcher_findings(assembly->capture->watcher, &process->target);
    struct heap_findings *heap = watched ? watched->heap : NULL;
    struct sentences *notes = &assembly->capture->notes;

    if (process->python.runtime.layout)
        assembly->is_partial |= !heap || !heap->finished || heap->partial;
    if (!watched)
        return;

    struct process_growth growth = growth_of(assembly, process, watched);
    bool anything_stays = growth.staying > 0;

    if (heap && heap->finished)
        anything_stays |= weigh_heap(assembly, process, heap, &growth);
    /* A young heap swells for a while by itself. Only blocks that stay keep that going. */
    assembly->hints.is_fragmenting |= growth.is_fragmenting && anything_stays;
    assembly->unfinished_heap_count += heap && !heap->finished;
    if (heap && heap->finished && heap->out_of_time)
        sentences_add(notes, "The search for holders in pid %d reached its time cap.",
                      traced_pid(process));
    if (watched->watchpoint_err)
        sentences_add(notes,
                      "Hardware watchpoints were refused (%s), so the line that keeps is unknown.",
                      watched->watchpoint_err == -ENOSPC ? "a debugger or the like has them all"
                                                         : strerror(-watched->watchpoint_err));
}

void assembly_add_holders(struct assembly *assembly)
{
    struct explanation *explanation = assembly->explanation;
    struct capture *capture = assembly->capture;

    watcher_finish(capture->watcher, capture->cut_short);
    tracer_drain(capture->tracer);
    ARRAY_EACH(process, &capture->processes)
        if (!(*process)->ended && !capture->cut_short)
            add_heap(assembly, *process);
    holders_collect(explanation, assembly->heaps, assembly->heap_count);
    explanation->holder_search = assembly->is_partial   ? HOLDERS_PARTIAL
                                 : assembly->heap_count ? HOLDERS_COMPLETE
                                                        : HOLDERS_NOT_SOUGHT;
    if (assembly->trickle.total > 0 && sites_host_rate(explanation, 0) == 0)
        sentences_add(
            &capture->notes,
            "The job keeps %s, most of all from %s. That is too little to count as a leak.",
            format_rate(assembly->trickle.total).text, assembly->trickle.place);
    if (assembly->unfinished_heap_count)
        sentences_add(&capture->notes,
                      "The search for holders did not finish in %zu of the job's processes. A "
                      "longer --duration gives it more time.",
                      assembly->unfinished_heap_count);
    else if (assembly->is_partial && explanation->holders.count)
        sentences_add(&capture->notes, "The search for holders was partial: there may be others.");
}
