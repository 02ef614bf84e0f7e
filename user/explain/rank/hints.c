#include "explain/rank/hints.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "model/pool.h"

#define MIN_NEW_PROCESSES   2
#define MIN_NEW_THREADS     16
#define MIN_COMPILING_PARTS 4
#define MIN_HINTED_RATE     (16.0 * KIB)
#define MIN_HINTED_SHARE    0.25 /* Of the fastest holder's rate */
#define STEPS_NEEDED        15
#define TEXT_BYTES          1024

static double share_in(const struct explanation *explanation, enum site_memory memory)
{
    double share = 0;

    ARRAY_EACH(site, &explanation->sites)
        share += site->memory == memory ? site->share : 0;
    return share;
}

static void hint_at_holder(struct sentences *hints, const struct holder *holder,
                           const struct hint_evidence *evidence)
{
    if (holder->holding == HOLDING_GRAPH)
        sentences_add(hints, "Keep .item() or .detach() of the tensor, so that its autograd graph "
                             "can go. If no backward() follows, run under torch.no_grad().");
    else if (holder->holding == HOLDING_VIEWS)
        sentences_add(hints,
                      "Keep a copy, with .clone() or .copy(): these are views of %s, and they "
                      "pin the %s that they were cut from.",
                      format_bytes(holder->viewed_bytes).text,
                      format_bytes(holder_data_bytes(holder)).text);
    else if (holder->holding == HOLDING_FRAMES)
        sentences_add(hints, "Keep str(error), or call traceback.clear_frames(): an exception's "
                             "traceback keeps its frames, and they keep all their variables.");
    else if (holder->holding == HOLDING_CYCLES)
        sentences_add(
            hints,
            "Break the cycle, as with a weakref, or call gc.collect() now and then: these "
            "objects refer to themselves, and the garbage collector %s.",
            evidence->collector_is_off ? "is off"
                                       : "is behind, since it counts objects and not bytes");
    else if (holder->holding == HOLDING_VALUE)
        sentences_add(hints,
                      "Reduce each step's part before it is added, or write it out: this "
                      "one value gets larger, and needs twice its size whenever it is copied.");
}

static void hint_at_holders(struct explanation *explanation, const struct hint_evidence *evidence)
{
    unsigned int hinted = share_in(explanation, SITE_SHARED) > 0.5 ? 1U << HOLDING_VIEWS : 0;

    ARRAY_EACH(holder, &explanation->holders) {
        if (hinted >> holder->holding & 1 ||
            holder->bytes_per_second <
                MIN_HINTED_SHARE * explanation->holders.items->bytes_per_second)
            continue;
        hinted |= 1U << holder->holding;
        hint_at_holder(&explanation->hints, holder, evidence);
    }
}

static void hint_at_job(struct explanation *explanation, const struct hint_evidence *evidence)
{
    char place[TEXT_BYTES];

    if (evidence->compiling.parts >= MIN_COMPILING_PARTS &&
        (explanation->sites.count || explanation->holders.count))
        sentences_add(
            &explanation->hints,
            "Compile once, outside the loop, and pad inputs to a few shapes: the compiler "
            "ran in %d of %d parts of the run, from %s, and each result is kept. Only "
            "a job's first steps should compile.",
            evidence->compiling.parts, RUN_PARTS,
            frame_describe(place, sizeof(place), evidence->compiling.caller, false));
    if (share_in(explanation, SITE_COPY_ON_WRITE) > 0.5)
        sentences_add(&explanation->hints,
                      "Forked workers are copying pages that they shared. Reading a Python list or "
                      "dict writes to its items' reference counts: keep such data in a NumPy array "
                      "or a tensor.");
    if (share_in(explanation, SITE_SHARED) > 0.5)
        sentences_add(&explanation->hints,
                      "Shared memory stays mapped. A slice of a batch from a DataLoader worker "
                      "keeps the whole batch: keep a clone() of it.");
    if (evidence->is_fragmenting)
        sentences_add(
            &explanation->hints,
            "Write results into one preallocated buffer, or use "
            "MALLOC_MMAP_THRESHOLD_=65536 or jemalloc. This is fragmentation: small blocks "
            "that stay split the holes that large ones leave, and free space inside "
            "malloc grows by %s.",
            format_rate(explanation->free_bytes_per_second).text);
    if (evidence->new_processes >= MIN_NEW_PROCESSES)
        sentences_add(&explanation->hints,
                      "The job has %zu more processes than at the start. Workers pile up while "
                      "their DataLoader or pool is still referred to.",
                      evidence->new_processes);
    if (evidence->threads_per_second * explanation->seconds >= MIN_NEW_THREADS &&
        explanation->sites.count)
        sentences_add(&explanation->hints,
                      "The job gains %s threads a minute, and each keeps its stack. Look for a "
                      "reader or a pool that is made again and again, and never closed.",
                      format_count(60 * evidence->threads_per_second).text);
}

static void hint_at_pools(struct explanation *explanation)
{
    ARRAY_EACH(pool, &explanation->pools) {
        if (!pool->is_fragmenting)
            continue;
        sentences_add(&explanation->hints,
                      FRAGMENTATION_ADVICE
                      " This is fragmentation: the pool on %s grows by %s, and "
                      "its tensors do not.",
                      pool->device, format_rate(pool->reserved_bytes_per_second).text);
        return;
    }
}

static const struct holder *large_graph(const struct explanation *explanation)
{
    ARRAY_EACH(holder, &explanation->largest)
        if (holder->holding == HOLDING_GRAPH &&
            holder->bytes >= explanation->largest.items->bytes / 4)
            return holder;
    return NULL;
}

static int minutes_for(double seconds)
{
    return (int)MIN(ceil(seconds / 60), 24 * 60);
}

static void say_what_next(char out[TEXT_BYTES], const struct explanation *explanation,
                          const struct hint_evidence *evidence)
{
    bool has_finding =
        explanation->sites.count || explanation->holders.count || explanation->hints.count;
    const struct holder *graph = large_graph(explanation);
    char text[TEXT_BYTES];

    if (evidence->step_seconds > 0) {
        text_format(out, TEXT_BYTES,
                    "Memory rose in steps about %s apart. To see %d of them, run again with "
                    "--duration %dm.",
                    format_duration(evidence->step_seconds).text, STEPS_NEEDED,
                    minutes_for(STEPS_NEEDED * round(evidence->step_seconds)));
    } else if (has_finding || explanation->cut_short) {
        return;
    } else if (explanation->free_bytes_per_second > explanation->growth_bytes_per_second / 2) {
        text_format(out, TEXT_BYTES,
                    "Nothing was seen to stay, and a young heap often swells for some minutes. Run "
                    "again with --duration %dm to see whether it levels off.",
                    minutes_for(10 * floor(explanation->seconds)));
    } else if (evidence->overruled_at &&
               evidence->overruled_bytes_per_second >
                   MAX(explanation->growth_bytes_per_second / 2, MIN_HINTED_RATE)) {
        text_format(out, TEXT_BYTES,
                    "Pages of malloc's memory are being touched for the first time at %s. A buffer "
                    "that was allocated earlier may be filling. Or what stays is too rare for this "
                    "run: try --duration %dm.",
                    frame_describe(text, sizeof(text), evidence->overruled_at, false),
                    minutes_for(10 * floor(explanation->seconds)));
    } else {
        text_format(
            out, TEXT_BYTES,
            "If a step takes more than %.1f s, or memory rises once an epoch, run again with "
            "--duration %dm. `memcreep watch %d` tells whether it grows at all.",
            explanation->seconds / STEPS_NEEDED, minutes_for(10 * floor(explanation->seconds)),
            explanation->pid);
    }
    if (graph && !has_finding)
        text_append(
            out, TEXT_BYTES,
            " If no backward() follows, compute %s under torch.no_grad(): its graph has %s.",
            holder_describe(text, sizeof(text), graph), format_bytes(graph->graph_bytes).text);
}

void hints_add(struct explanation *explanation, const struct hint_evidence *evidence)
{
    char next[TEXT_BYTES] = "";

    hint_at_job(explanation, evidence);
    hint_at_holders(explanation, evidence);
    hint_at_pools(explanation);
    say_what_next(next, explanation, evidence);
    explanation->next = *next ? strdup(next) : NULL;
}
