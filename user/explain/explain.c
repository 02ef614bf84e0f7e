#include "explain/explain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "explain/rank/hints.h"
#include "explain/rank/holders.h"
#include "explain/rank/sites.h"

#define FLAT_BYTES_PER_SECOND (1.0 * KIB)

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

static void add_sites(struct explanation *explanation, struct capture *capture,
                      struct hint_evidence *hints)
{
    double growth = 0, most_overruled = 0;
    bool is_flat = true;

    ARRAY_EACH(place, &capture->processes) {
        struct traced_process *process = *place;

        /* A worker that has ended took its memory with it. */
        if (process->slot < 0 || (process->ended && !capture->cut_short))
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
        hints->overruled_bytes_per_second += evidence.overruled_bytes_per_second;
        if (evidence.overruled_bytes_per_second > most_overruled) {
            most_overruled = evidence.overruled_bytes_per_second;
            hints->overruled_at = evidence.overruled_at;
        }
    }
    sites_rank(explanation);
    explanation->growth_bytes_per_second = growth >= FLAT_BYTES_PER_SECOND ? growth
                                           : is_flat                       ? 0
                                                                           : NAN;
}

static double explained_share(const struct explanation *explanation)
{
    double rate = 0;

    if (!(explanation->growth_bytes_per_second > 0))
        return NAN;
    ARRAY_EACH(site, &explanation->sites)
        if (site->memory != SITE_DEVICE)
            rate += site->bytes_per_second;
    return MIN(rate / explanation->growth_bytes_per_second, 1);
}

static void add_holders(struct explanation *explanation, struct capture *capture)
{
    struct process_heap heaps[WATCHER_MAX_HEAPS];
    bool partial = false;
    size_t count = 0;

    watcher_finish(capture->watcher, capture->cut_short);
    ARRAY_EACH(place, &capture->processes) {
        const struct traced_process *process = *place;
        struct heap_findings *findings = watcher_findings(capture->watcher, &process->target);

        if (!process->python.runtime.layout || process->ended || capture->cut_short)
            continue;
        partial |= !findings || !findings->finished || findings->partial;
        if (findings && findings->finished)
            heaps[count++] = (struct process_heap){traced_pid(process), findings};
        if (findings && findings->out_of_time)
            sentences_add(&capture->notes, "The search for holders in pid %d reached its time cap.",
                          traced_pid(process));
    }
    holders_choose(explanation, heaps, count);
    explanation->holder_search = partial ? HOLDERS_PARTIAL
                                 : count ? HOLDERS_COMPLETE
                                         : HOLDERS_NOT_SOUGHT;
    if (partial && explanation->holders.count)
        sentences_add(&capture->notes, "The search for holders was partial: there may be others.");
}

static size_t count_new_processes(const struct capture *capture)
{
    /* Workers that begin early may be the job's first. */
    double settled_seconds = capture->began_seconds + capture->options.seconds / 3;
    long change = 0;

    ARRAY_EACH(process, &capture->processes)
        if ((*process)->slot >= 0)
            change += ((*process)->born_seconds > settled_seconds) - (*process)->ended;
    return (size_t)MAX(change, 0);
}

static void note_gaps(struct capture *capture)
{
    struct tracer_status status = tracer_status(capture->tracer);
    uint64_t dropped = status.events_dropped + status.stacks_dropped + status.blocks_dropped;
    char balancing[8];

    ARRAY_EACH(process, &capture->processes) {
        dropped += (*process)->mappings.dropped + (*process)->gpu.mappings.dropped;
        if ((*process)->operator_news)
            sentences_add(&capture->notes,
                          "With jemalloc or tcmalloc, C++ operator new has passive evidence only: "
                          "a return probe there would break exceptions.");
    }
    if (dropped)
        sentences_add(&capture->notes,
                      "%lu events, blocks or stacks were dropped, so rates may be off.", dropped);
    if (file_read(balancing, sizeof(balancing), "/proc/sys/kernel/numa_balancing") > 0 &&
        *balancing != '0')
        sentences_add(&capture->notes,
                      "NUMA balancing is on, and its faults look like first touches.");
    if (!status.sees_faults)
        sentences_add(&capture->notes,
                      "This kernel has no page fault tracepoint, so Python's small "
                      "objects and copy-on-write go unseen.");
}

static void note_first_touches(struct explanation *explanation)
{
    if (explanation->sites.count && explanation->sites.items->evidence == EVIDENCE_FIRST_TOUCHED &&
        explanation->sites.items->memory == SITE_MALLOC)
        sentences_add(&explanation->notes,
                      "The line that first touches a page of the heap is often a temporary's, and "
                      "not the one whose memory stays there.");
}

static void fill_in(struct explanation *explanation, struct capture *capture)
{
    struct hint_evidence hints = {.new_processes = count_new_processes(capture)};

    explanation->pid = capture->options.pid;
    explanation->comm = strdup(capture->processes.items[0]->target.reading.comm);
    explanation->seconds = capture->ended_seconds - capture->began_seconds;
    explanation->cut_short = capture->cut_short;
    add_sites(explanation, capture, &hints);
    explanation->explained_share = explained_share(explanation);
    add_holders(explanation, capture);
    hints_add(explanation, &hints);
    sites_trim(explanation);
    note_gaps(capture);
    explanation->notes = capture->notes;
    capture->notes = (struct sentences){0};
    note_first_touches(explanation);
}

struct explanation *explain(const struct explain_options *options, char *problem, size_t size)
{
    struct explanation *explanation = NULL;
    struct capture capture = {0};

    if (capture_run(&capture, options, problem, size) == 0) {
        explanation = calloc(1, sizeof(*explanation));
        if (explanation)
            fill_in(explanation, &capture);
        else
            text_copy(problem, size, "out of memory");
    }
    capture_release(&capture);
    return explanation;
}
