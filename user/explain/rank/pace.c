#include "explain/rank/pace.h"

#include <string.h>

#define MAX_JUMPS      8
#define MIN_RISE_BYTES (1.0 * MIB)
#define JUMP_SECONDS   1.0 /* Readings that are closer than this belong to one jump */

double pace_step_seconds(const struct level *levels, size_t count)
{
    double rise = count ? levels[count - 1].bytes - levels[0].bytes : 0, jumped = 0;
    double first = 0, last = 0;
    int jumps = 0;

    for (size_t i = 1; i < count && rise >= MIN_RISE_BYTES; i++) {
        double change = levels[i].bytes - levels[i - 1].bytes;

        if (change < rise / MAX_JUMPS / 2)
            continue;
        jumped += change;
        if (!jumps || levels[i].seconds - last > JUMP_SECONDS) {
            last = levels[i].seconds;
            first = jumps++ ? first : last;
        }
    }
    /* Jumps that come to much more than the rise are those of temporaries. */
    if (jumps < 2 || jumps > MAX_JUMPS || jumped < 0.75 * rise || jumped > 2 * rise)
        return 0;
    return (last - first) / (jumps - 1);
}

struct compile_search {
    struct traced_process *process;
    struct compiling compiling;
    unsigned int parts;
    bool is_torchscript;
};

static void note_trace(struct compile_search *search, const struct explain_trace *trace,
                       uint32_t ms, bool natively)
{
    struct traced_process *process = search->process;
    double share = (ms / 1e3 - process->began_seconds) /
                   MAX(process->latest_seconds - process->began_seconds, 1e-3);
    unsigned int part = 1U << (int)MIN(MAX(share * RUN_PARTS, 0), RUN_PARTS - 1);

    if (search->parts & part || !(natively ? stacks_is_compiling_natively(process->stacks, trace)
                                           : stacks_is_compiling(process->stacks, trace)))
        return;
    search->parts |= part;
    search->compiling.parts++;
    if (natively)
        return;
    search->compiling.caller = stacks_headline(process->stacks, trace);
    search->is_torchscript |=
        strstr(stacks_innermost_python(process->stacks, trace)->file ?: "", "/torch/jit/") != NULL;
}

static void note_traces(struct compile_search *search, bool natively)
{
    ARRAY_EACH(fault, &search->process->faults)
        note_trace(search, &fault->trace, fault->ms, natively);
    ARRAY_EACH(block, &search->process->blocks)
        note_trace(search, &block->trace, block->last_ms, natively);
}

struct compiling pace_compiling(struct traced_process *process)
{
    struct compile_search search = {.process = process};

    note_traces(&search, false);
    /* TorchScript takes most of its memory later, in a module's first calls. */
    if (search.is_torchscript)
        note_traces(&search, true);
    return search.compiling;
}
