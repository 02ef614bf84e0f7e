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
        .memory =
            {.usage = {{NAN, NAN, NAN, NAN, NAN, NAN}, NAN, NAN, NAN, NAN, false, false, false},
             .series = {.items = &host, .count = 1},
             .lead = &host},
    };

    return snapshot && snapshot->jobs.count ? snapshot->jobs.items : &gone;
}
