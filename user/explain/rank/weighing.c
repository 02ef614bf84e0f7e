#include "explain/rank/weighing.h"

#define MAX_FINDINGS (1 << 22)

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

void weighing_add_finding(struct weighing *weighing, const struct survival *survival,
                          const struct survivor *survivor, struct finding finding, double scale)
{
    finding.headline = survivor->place;
    finding.bytes_per_second = scale * survivor->staying_bytes / survival->window_seconds;
    if (survivor->staying_bytes > 0)
        ARRAY_ADD(&weighing->findings.list, MAX_FINDINGS, finding);
}
