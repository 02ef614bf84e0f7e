#include "explain/assembly.h"

#include <math.h>

#include "explain/python/quote.h"
#include "explain/rank/sites.h"

#define FLAT_BYTES_PER_SECOND (1.0 * KIB)

/* A worker that has ended took its memory with it. */
static bool counts(const struct capture *capture, const struct traced_process *process)
{
    return process->slot >= 0 && (!process->ended || capture->cut_short);
}

static bool is_fork_of(const struct traced_process *child, const struct traced_process *parent)
{
    return child->target.reading.forked && child->target.reading.parent_pid == traced_pid(parent);
}

static bool shares_pages(const struct capture *capture, const struct traced_process *process)
{
    /* The root's parent is not followed, so it is taken to be there. */
    if (process == capture->processes.items[0] && process->target.reading.forked)
        return true;
    ARRAY_EACH(other, &capture->processes)
        if (!(*other)->ended && (is_fork_of(*other, process) || is_fork_of(process, *other)))
            return true;
    return false;
}

static void note_pace(struct hint_evidence *hints, struct traced_process *process,
                      const struct process_evidence *evidence)
{
    struct compiling compiling = pace_compiling(process);

    hints->threads_per_second +=
        slope_in_both_halves(process->thread_counts.items, process->thread_counts.count);
    if (compiling.parts > hints->compiling.parts)
        hints->compiling = compiling;
    if (evidence->overruled_bytes_per_second > hints->overruled_bytes_per_second) {
        hints->overruled_bytes_per_second = evidence->overruled_bytes_per_second;
        hints->overruled_at = evidence->overruled_at;
    }
}

void assembly_add_sites(struct assembly *assembly)
{
    struct explanation *explanation = assembly->explanation;
    struct capture *capture = assembly->capture;
    double growth = 0, fastest = 0;
    bool is_flat = true;

    ARRAY_EACH(place, &capture->processes) {
        struct traced_process *process = *place;

        if (!counts(capture, process))
            continue;

        struct evidence_context context = {tracer_status(capture->tracer).fault_shift,
                                           shares_pages(capture, process)};
        struct process_evidence evidence = evidence_weigh(process, &context);

        sites_add(explanation, process, &evidence);
        free(evidence.rates.items);
        explanation->process_count++;
        explanation->burst_seconds =
            MAX(explanation->burst_seconds, process->burst_result.recorded_seconds);
        growth += evidence.copied_bytes_per_second;
        growth += slope_is_clear(evidence.slope) ? evidence.slope.middle : 0;
        is_flat &= evidence.slope.high < FLAT_BYTES_PER_SECOND;
        note_pace(&assembly->hints, process, &evidence);
        if (evidence.slope.middle > fastest) {
            fastest = evidence.slope.middle;
            assembly->hints.step_seconds =
                slope_step_seconds(process->footprints.items, process->footprints.count);
        }
    }
    explanation->growth_bytes_per_second = growth >= FLAT_BYTES_PER_SECOND ? growth
                                           : is_flat                       ? 0
                                                                           : NAN;
}

void assembly_label_sites(struct assembly *assembly)
{
    ARRAY_EACH(site, &assembly->explanation->sites) {
        ARRAY_EACH(process, &assembly->capture->processes) {
            if (traced_pid(*process) != site->pid || !counts(assembly->capture, *process) ||
                site->source)
                continue;
            site->source = quote_line(&assembly->sources, &(*process)->target, &(*process)->python,
                                      &site->where);
            site->role = site->role ?: traced_role(*process);
        }
    }
    for (size_t i = 0; i < assembly->sources.stall_count; i++)
        sentences_add(&assembly->capture->notes,
                      "%s is not quoted: its file system did not answer.",
                      assembly->sources.stalled[i] ?: "A file");
}
