#include "explain/explain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "explain/assembly.h"
#include "explain/python/versions.h"
#include "explain/rank/sites.h"
#include "host/inspect.h"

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
    if (capture->parsers.any_failed)
        sentences_add(&capture->notes, "The parser of the job's libraries crashed or hung, so some "
                                       "frames may be missing.");
    if (capture->was_starting)
        sentences_add(&capture->notes,
                      "The job was still importing modules. Try again once it is at work.");
    if (!status.has_probes)
        return;
    if (file_read(balancing, sizeof(balancing), "/proc/sys/kernel/numa_balancing") > 0 &&
        *balancing != '0')
        sentences_add(&capture->notes,
                      "NUMA balancing is on, and its faults look like first touches.");
    if (!status.sees_faults)
        sentences_add(&capture->notes, "This kernel has no hook on page faults, so Python's small "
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

static void note_withheld_bursts(struct explanation *explanation, const struct capture *capture)
{
    if (explanation->sites.count || explanation->holders.count || capture->cut_short)
        return;
    ARRAY_EACH(process, &capture->processes)
        if ((*process)->burst_result.was_withheld)
            sentences_add(&explanation->notes,
                          "A busy process that showed no growth was spared the probes on malloc. "
                          "A longer --duration shows slower growth.");
}

/* The process that the answer is about. The first may be only a shell or a launcher. */
static struct traced_process *main_process(const struct explanation *explanation,
                                           const struct capture *capture)
{
    pid_t pid = explanation->holders.count   ? explanation->holders.items->pid
                : explanation->sites.count   ? explanation->sites.items->pid
                : explanation->largest.count ? explanation->largest.items->pid
                                             : 0;

    ARRAY_EACH(process, &capture->processes)
        if (traced_pid(*process) == pid && !(*process)->ended)
            return *process;
    return capture->processes.items[0];
}

static void name_program(struct explanation *explanation, struct traced_process *process)
{
    char name[NAME_SIZE];

    inspect_name(traced_pid(process), name);
    if (!target_is_running(&process->target))
        return;
    explanation->script = strdup(name);
    if (process->python.runtime.layout)
        python_read_versions(&process->python, &explanation->versions);
}

static void fill_in(struct explanation *explanation, struct capture *capture)
{
    struct assembly assembly = {explanation, capture,
                                .hints.new_processes = count_new_processes(capture)};

    explanation->pid = capture->options.pid;
    explanation->comm = strdup(capture->processes.items[0]->target.reading.comm);
    explanation->seconds = capture->ended_seconds - capture->began_seconds;
    explanation->cut_short = capture->cut_short;
    explanation->was_starting = capture->was_starting;
    explanation->lacks_probes = !tracer_status(capture->tracer).has_probes;
    explanation->viewer_uid =
        capture->options.audience == AUDIENCE_CALLER ? NAN : (double)capture->options.viewer.uid;
    assembly_add_sites(&assembly);
    assembly_add_pools(&assembly);
    assembly_add_holders(&assembly);
    sites_rank(explanation);
    account_for_growth(&assembly);
    hints_add(explanation, &assembly.hints);
    sites_trim(explanation);
    assembly_label_sites(&assembly);
    sources_release(&assembly.sources);
    explanation->role = traced_role(capture->processes.items[0]);
    name_program(explanation, main_process(explanation, capture));
    note_gaps(capture);
    explanation->notes = capture->notes;
    capture->notes = (struct sentences){0};
    note_first_touches(explanation);
    note_withheld_bursts(explanation, capture);
}

struct explanation *explain(const struct explain_options *options, struct explain_sockets sockets,
                            char *problem, size_t size)
{
    struct explanation *explanation = NULL;
    struct capture capture = {.options = *options, .sockets = sockets};

    if (capture_run(&capture, problem, size) == 0) {
        explanation = calloc(1, sizeof(*explanation));
        if (explanation)
            fill_in(explanation, &capture);
        else
            text_copy(problem, size, "out of memory");
    }
    capture_release(&capture);
    return explanation;
}
