#include "explain/explain.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "explain/python/role.h"
#include "explain/rank/hints.h"
#include "explain/rank/holder_lines.h"
#include "explain/rank/holders.h"
#include "explain/rank/sites.h"

#define FLAT_BYTES_PER_SECOND        (1.0 * KIB)
#define FRAGMENTING_BYTES_PER_SECOND (32.0 * KIB)

/* What is gathered from all the processes while the explanation is put together. */
struct assembly {
    struct explanation *explanation;
    struct capture *capture;
    struct sources sources;
    struct hint_evidence hints;
    struct heap_findings *heaps[WATCHER_MAX_HEAPS];
    size_t heap_count;
    bool is_partial;
    double free_bytes_per_second;
    struct {
        double total, most; /* Bytes per second, of the sites that were too slow to count */
        char place[512];
    } trickle;
};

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

    if (compiling.parts > hints->compiling.parts)
        hints->compiling = compiling;
    if (evidence->overruled_bytes_per_second > hints->overruled_bytes_per_second) {
        hints->overruled_bytes_per_second = evidence->overruled_bytes_per_second;
        hints->overruled_at = evidence->overruled_at;
    }
}

/* A worker that has ended took its memory with it. */
static bool counts(const struct capture *capture, const struct traced_process *process)
{
    return process->slot >= 0 && (!process->ended || capture->cut_short);
}

static void add_sites(struct assembly *assembly)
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
                pace_step_seconds(process->footprints.items, process->footprints.count);
        }
    }
    explanation->growth_bytes_per_second = growth >= FLAT_BYTES_PER_SECOND ? growth
                                           : is_flat                       ? 0
                                                                           : NAN;
}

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
    struct process_growth growth = {sites_host_rate(assembly->explanation, traced_pid(process)),
                                    slope.middle > 0 ? slope.middle : 0, false};
    /* Free space that was never touched, or that was given back, is no part of the footprint. */
    double free_rate = slope_is_clear(slope) ? MIN(free_rate_of(watched), slope.middle) : 0;

    growth.is_fragmenting = free_rate >= MAX(2 * growth.staying, FRAGMENTING_BYTES_PER_SECOND) &&
                            free_rate >= slope.middle / 2;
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

static char *role_of(struct traced_process *process)
{
    if (!process->python.runtime.layout || process->ended)
        return NULL;
    if (!process->role_is_read) {
        python_forget(&process->python);
        process->role = python_role(&process->python);
        process->role_is_read = true;
    }
    return process->role ? strdup(process->role) : NULL;
}

static void label_holders(struct grown_list *list, struct traced_process *process)
{
    ARRAY_EACH(grown, list) {
        grown->holder.pid = traced_pid(process);
        grown->holder.role = role_of(process);
        holder_lines_find_keeper(process, grown);
    }
}

static void weigh_heap(struct assembly *assembly, struct traced_process *process,
                       struct heap_findings *heap, const struct process_growth *growth)
{
    label_holders(&heap->grown, process);
    label_holders(&heap->largest, process);
    ARRAY_EACH(type, &heap->types)
        type->pid = traced_pid(process);
    /* What a forked worker seems to hold is mostly its parent's. */
    ARRAY_EACH(grown, &heap->largest)
        grown->score = process->slot && process->target.reading.forked ? 0 : grown->holder.bytes;
    if (holders_score(&heap->grown, growth))
        dismiss_trickle(assembly, traced_pid(process));
    ARRAY_EACH(grown, &heap->grown) {
        if (grown->score <= 0)
            continue;
        holder_lines_finish(assembly->explanation, &assembly->sources, process, grown);
        assembly->hints.collector_is_off |= heap->collector_is_off;
    }
    assembly->heaps[assembly->heap_count++] = heap;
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

    assembly->hints.is_fragmenting |= growth.is_fragmenting;
    if (heap && heap->finished)
        weigh_heap(assembly, process, heap, &growth);
    if (heap && heap->out_of_time)
        sentences_add(notes, "The search for holders in pid %d reached its time cap.",
                      traced_pid(process));
    if (watched->watchpoint_err)
        sentences_add(notes,
                      "Hardware watchpoints were refused (%s), so the line that keeps is unknown.",
                      watched->watchpoint_err == -ENOSPC ? "a debugger or the like has them all"
                                                         : strerror(-watched->watchpoint_err));
}

static void add_holders(struct assembly *assembly)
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
    if (assembly->is_partial && explanation->holders.count)
        sentences_add(&capture->notes, "The search for holders was partial: there may be others.");
}

/* Holders and sites are two views of the same memory, so the larger counts and not their sum. */
static void account_for_growth(struct assembly *assembly)
{
    struct explanation *explanation = assembly->explanation;
    double growth =
        explanation->growth_bytes_per_second > 0 ? explanation->growth_bytes_per_second : NAN;
    double staying = sites_host_rate(explanation, 0), held = 0;

    ARRAY_EACH(holder, &explanation->holders)
        held += holder_host_rate(holder);
    held = MIN(MAX(held, staying), growth);
    explanation->explained_share = MIN(staying, growth) / growth;
    explanation->held_bytes_per_second = held;
    explanation->free_bytes_per_second = MIN(assembly->free_bytes_per_second, growth - held);
    explanation->unexplained_bytes_per_second = growth - held - explanation->free_bytes_per_second;
    assembly->hints.is_fragmenting &= explanation->free_bytes_per_second >= 2 * held;
}

static void label_sites(struct assembly *assembly)
{
    ARRAY_EACH(site, &assembly->explanation->sites) {
        ARRAY_EACH(process, &assembly->capture->processes) {
            if (traced_pid(*process) != site->pid || !counts(assembly->capture, *process) ||
                site->source)
                continue;
            site->source = quote_line(&assembly->sources, *process, &site->where);
            site->role = site->role ?: role_of(*process);
        }
    }
    for (size_t i = 0; i < assembly->sources.stall_count; i++)
        sentences_add(&assembly->capture->notes,
                      "%s is not quoted: its file system did not answer.",
                      assembly->sources.stalled[i] ?: "A file");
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
    struct assembly assembly = {explanation, capture,
                                .hints.new_processes = count_new_processes(capture)};

    explanation->pid = capture->options.pid;
    explanation->comm = strdup(capture->processes.items[0]->target.reading.comm);
    explanation->seconds = capture->ended_seconds - capture->began_seconds;
    explanation->cut_short = capture->cut_short;
    add_sites(&assembly);
    add_holders(&assembly);
    sites_rank(explanation);
    account_for_growth(&assembly);
    hints_add(explanation, &assembly.hints);
    sites_trim(explanation);
    label_sites(&assembly);
    sources_release(&assembly.sources);
    explanation->role = role_of(capture->processes.items[0]);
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
