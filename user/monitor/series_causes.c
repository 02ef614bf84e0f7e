#include "monitor/series_causes.h"

#include <math.h>

static double rate_or_zero(const struct verdict *verdict)
{
    return fmax(verdict_rate(verdict), 0);
}

/* Peer access maps one allocation for every GPU, so their rates cannot be added up. */
static double mapped_rate(const struct series_set *set, double fastest)
{
    return set->mapped_once ? fmax(detector_trend(set->mapped_once).rate_bytes_per_second, fastest)
                            : fastest;
}

static void correlate(struct series_set *set)
{
    enum cause host_cause = set->host->view.verdict.cause;
    double rate[SIGNAL_COUNT] = {0};
    double fastest[SIGNAL_COUNT] = {0}; /* On any one GPU */

    FOR_EACH_SERIES(series, set) {
        const struct verdict *verdict = &series->view.verdict;

        rate[verdict->signal] += rate_or_zero(verdict);
        fastest[verdict->signal] = fmax(fastest[verdict->signal], rate_or_zero(verdict));
    }

    double host = rate[SIGNAL_HOST];
    double off_device = mapped_rate(set, fastest[SIGNAL_UVM_MAPPED]) - rate[SIGNAL_DEVICE];
    /* Pinned pages may be mapped for every GPU, but for none faster than the host grows. */
    bool pinned = host > 0 && off_device >= fmax(host, rate[SIGNAL_DEVICE]) / 2 &&
                  host >= (fastest[SIGNAL_UVM_MAPPED] - fastest[SIGNAL_DEVICE]) / 2;
    bool managed = host > 0 && rate[SIGNAL_UVM_MANAGED] >= host / 2;
    const enum cause causes[SIGNAL_COUNT] = {
        [SIGNAL_HOST] = pinned    ? CAUSE_PINNED
                        : managed ? CAUSE_MANAGED
                                  : host_cause,
        [SIGNAL_DEVICE] = CAUSE_DEVICE,
        [SIGNAL_DEVICE_POOL] = CAUSE_DEVICE,
        [SIGNAL_UVM_MAPPED] = pinned                    ? CAUSE_PINNED
                              : rate[SIGNAL_DEVICE] > 0 ? CAUSE_DEVICE
                                                        : CAUSE_NONE,
        [SIGNAL_UVM_MANAGED] = CAUSE_MANAGED,
    };

    FOR_EACH_SERIES(series, set) {
        struct verdict *verdict = &series->view.verdict;

        series->device_part = verdict->signal == SIGNAL_DEVICE_POOL ? PART_TENSORS : PART_UNKNOWN;
        if (!verdict_is_alarm(verdict))
            continue;
        verdict->cause = causes[verdict->signal];
        if (verdict->signal == SIGNAL_UVM_MAPPED && verdict->cause == CAUSE_NONE &&
            set->missed_release)
            verdict->trend = trend_without_growth(STATE_UNKNOWN);
    }
}

/* The pool tells which part of a GPU's memory it is that rises. */
static void look_into_pool(const struct series_set *set, struct series *device)
{
    struct verdict *verdict = &device->view.verdict;
    const struct series *pool = series_set_find(set, SIGNAL_DEVICE_POOL, device->view.device);
    struct series *mapped = series_set_find(set, SIGNAL_UVM_MAPPED, device->view.device);

    if (!pool)
        return;

    struct pool_rates rates = pool_history_rates(pool->pool, verdict_since_seconds(verdict));
    double half = verdict_rate(verdict) / 2;

    if (verdict_rate(&pool->view.verdict) >= half ||
        rates.allocated - rates.allocated_error >= half)
        device->device_part = PART_TENSORS;
    else if (rates.reserved + rates.reserved_error < half && !device->view.is_from_pool &&
             !set->usage.pool_unknown)
        device->device_part = PART_OUTSIDE_POOL;
    else if (rates.reserved >= half && pool_is_fragmenting(rates))
        verdict->cause = CAUSE_FRAGMENTATION;
    if (mapped && mapped->view.verdict.cause == CAUSE_DEVICE) {
        mapped->view.verdict.cause = verdict->cause;
        mapped->device_part = device->device_part;
    }
}

/* One that is at risk; then the one that reaches its limit first or, with no limit, the fastest. */
static bool leads(const struct series *series, const struct series *lead)
{
    const struct verdict *a = &series->view.verdict;
    const struct verdict *b = &lead->view.verdict;

    if (verdict_is_at_risk(a) != verdict_is_at_risk(b))
        return verdict_is_at_risk(a);
    if (!verdict_is_alarm(a) || !verdict_is_alarm(b))
        return verdict_is_alarm(a);
    if (isnan(a->seconds_to_limit) && isnan(b->seconds_to_limit))
        return a->trend.rate_bytes_per_second > b->trend.rate_bytes_per_second;
    return isnan(b->seconds_to_limit) || a->seconds_to_limit < b->seconds_to_limit;
}

/* The pool's growth is then only the late and stepped echo of its tensors'. */
static bool follows_tensors(const struct series_set *set, const struct series *series)
{
    const struct series *pool = series->device_part == PART_TENSORS
                                    ? series_set_find(set, SIGNAL_DEVICE_POOL, series->view.device)
                                    : NULL;

    return pool && pool != series && verdict_is_alarm(&pool->view.verdict) &&
           verdict_is_at_risk(&pool->view.verdict) >= verdict_is_at_risk(&series->view.verdict) &&
           verdict_is_growing(&pool->view.verdict) >= verdict_is_growing(&series->view.verdict);
}

void series_set_conclude(struct series_set *set)
{
    correlate(set);
    FOR_EACH_SERIES(series, set)
        if (series->view.verdict.signal == SIGNAL_DEVICE && verdict_is_alarm(&series->view.verdict))
            look_into_pool(set, series);
    FOR_EACH_SERIES(series, set)
        if (!follows_tensors(set, series) && leads(series, set->lead))
            set->lead = series;
}
