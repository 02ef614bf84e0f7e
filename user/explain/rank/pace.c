#include "explain/rank/pace.h"

#include <string.h>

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
