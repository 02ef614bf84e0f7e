#include "explain/rank/pace.h"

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

static void note_trace(struct traced_process *process, const struct explain_trace *trace,
                       uint32_t ms, unsigned int *parts, struct compiling *compiling)
{
    double share = (ms / 1e3 - process->began_seconds) /
                   MAX(process->latest_seconds - process->began_seconds, 1e-3);
    unsigned int part = 1U << (int)MIN(MAX(share * RUN_PARTS, 0), RUN_PARTS - 1);

    if (*parts & part || !stacks_is_compiling(process->stacks, trace))
        return;
    *parts |= part;
    compiling->parts++;
    compiling->caller = stacks_headline(process->stacks, trace);
}

struct compiling pace_compiling(struct traced_process *process)
{
    struct compiling compiling = {0};
    unsigned int parts = 0;

    ARRAY_EACH(fault, &process->faults)
        note_trace(process, &fault->trace, fault->ms, &parts, &compiling);
    ARRAY_EACH(block, &process->blocks)
        note_trace(process, &block->trace, block->last_ms, &parts, &compiling);
    return compiling;
}
