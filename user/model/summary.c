#include "model/summary.h"

#include <math.h>

const struct job_view *watched_job(const struct snapshot *snapshot)
{
    static const struct series_view host = {
        .verdict = {{STATE_UNKNOWN, NAN, NAN, NAN, NAN, NAN},
                    {RISK_UNKNOWN, NAN, NAN, NAN},
                    .limit_bytes = NAN,
                    .seconds_to_limit = NAN},
        .bytes = NAN,
    };
    static const struct job_view gone = {
        .memory = {.usage = USAGE_UNKNOWN, .series = {.items = &host, .count = 1}, .lead = &host},
    };

    return snapshot && snapshot->jobs.count ? snapshot->jobs.items : &gone;
}

const struct gpu_oom *watched_gpu_oom(const struct snapshot *snapshot)
{
    static const struct gpu_oom none;

    return snapshot && snapshot->gpu_ooms.count ? &snapshot->gpu_ooms.items->oom : &none;
}
