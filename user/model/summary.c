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

bool summary_is_failure(const struct summary *summary)
{
    return summary->ending.status > 0 || summary->ending.signal || summary->oom_killed;
}

struct limit summary_nearest_limit(const struct summary *summary)
{
    const struct series_view *lead = summary->job->memory.lead;
    const struct finding *finding = &summary->job->finding;
    double share = fmax(lead->bytes / lead->verdict.limit_bytes, 0);

    if (verdict_is_at_risk(&lead->verdict) || !(gauge_share(finding->fullest) > share))
        return (struct limit){lead->limit_kind, lead->verdict.limit_bytes, NAN};
    for (enum gauge_kind kind = 0; kind < GAUGE_COUNT; kind++)
        if (gauge_limit_kinds[kind] == finding->fullest_limit && gauge_is_in_bytes(kind))
            return (struct limit){finding->fullest_limit, finding->fullest.limit, NAN};
    return (struct limit){finding->fullest_limit, NAN, NAN};
}

struct rise series_latest_rise(const struct series_view *series)
{
    const struct sample_buffer *samples = series->samples;

    if (!samples || samples->count < 2)
        return (struct rise){NAN, NAN};

    size_t last = samples->count - 1, first = last - 1;
    double wanted = fmin(fmax((samples->seconds[last] - samples->seconds[0]) / 3, 5), 30);

    while (first > 0 && samples->seconds[last] - samples->seconds[first] < wanted)
        first--;
    return (struct rise){samples->bytes[last] - samples->bytes[first],
                         samples->seconds[last] - samples->seconds[first]};
}
