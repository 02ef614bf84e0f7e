#include "model/gauge.h"

const enum limit_kind gauge_limit_kinds[] = {
    [GAUGE_DESCRIPTORS] = LIMIT_DESCRIPTORS,
    [GAUGE_MAPPINGS] = LIMIT_MAPPINGS,
    [GAUGE_ADDRESS_SPACE] = LIMIT_ADDRESS_SPACE,
    [GAUGE_DATA] = LIMIT_DATA,
    [GAUGE_DEV_SHM] = LIMIT_DEV_SHM,
    [GAUGE_PIDS] = LIMIT_PIDS,
};

void fullest_gauges_add(struct fullest_gauges *fullest, pid_t pid,
                        const struct gauge gauges[PROCESS_GAUGES])
{
    for (enum gauge_kind kind = 0; kind < PROCESS_GAUGES; kind++) {
        double most = fullest->pids[kind] ? gauge_share(fullest->of[kind]) : NAN;

        /* A sandbox may lower its limit below what it has, and would then hide all the others. */
        if (gauges[kind].used > gauges[kind].limit)
            continue;
        if (isnan(most) || gauge_share(gauges[kind]) > most) {
            fullest->of[kind] = gauges[kind];
            fullest->pids[kind] = pid;
        }
    }
}
