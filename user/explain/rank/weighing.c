#include "explain/rank/weighing.h"

#define MAX_RATES (1 << 22)

double weighing_since_start(const struct weighing *weighing, uint32_t ms)
{
    return ms / 1e3 - weighing->process->began_seconds;
}

void weighing_add_survivor(struct weighing *weighing, struct survival *survival,
                           const struct explain_trace *trace, struct survivor survivor)
{
    if (stacks_is_import(weighing->process->stacks, trace))
        return;
    survivor.place = stacks_headline(weighing->process->stacks, trace);
    survival_add(survival, &survivor);
}

void weighing_add_rate(struct weighing *weighing, const struct survival *survival,
                       const struct survivor *survivor, struct stack_rate stack_rate, double scale)
{
    stack_rate.headline = survivor->place;
    stack_rate.bytes_per_second = scale * survivor->staying_bytes / survival->window_seconds;
    if (survivor->staying_bytes > 0)
        ARRAY_ADD(&weighing->evidence.rates, MAX_RATES, stack_rate);
}
