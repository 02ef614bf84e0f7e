#include "model/verdict.h"

#include <math.h>
#include <stddef.h>

struct trend trend_without_growth(enum state state)
{
    return (struct trend){state, NAN, NAN, NAN, NAN, NAN};
}

struct risk risk_without_rise(enum risk_level level)
{
    return (struct risk){level, NAN, NAN, NAN};
}

struct verdict verdict_from_trend(enum signal signal, struct trend trend)
{
    return (struct verdict){.trend = trend,
                            .risk = risk_without_rise(RISK_UNKNOWN),
                            .signal = signal,
                            .limit_bytes = NAN,
                            .seconds_to_limit = NAN};
}

void verdict_set_risk(struct verdict *verdict, struct risk risk)
{
    verdict->risk = risk;
    verdict->seconds_to_limit = fmin(verdict->seconds_to_limit, risk.seconds_left);
}

double verdict_rate(const struct verdict *verdict)
{
    return verdict_is_growing(verdict) ? verdict->trend.rate_bytes_per_second
                                       : verdict->risk.rate_bytes_per_second;
}

double verdict_since_seconds(const struct verdict *verdict)
{
    return verdict_is_growing(verdict) ? verdict->trend.since_seconds : verdict->risk.since_seconds;
}

const char *verdict_word(const struct verdict *verdict)
{
    return verdict->risk.level == RISK_FULL ? "full"
           : verdict_is_at_risk(verdict)    ? "at risk"
                                            : state_names[verdict->trend.state];
}

const char *const state_names[] = {"unknown", "steady", "growing"};
const char *const risk_level_names[] = {NULL, "none", "near", "full"};
const char *const signal_names[] = {"host", "device", "device_pool", "uvm_mapped", "uvm_managed"};
const char *const cause_names[] = {
    [CAUSE_ANONYMOUS] = "anonymous",
    [CAUSE_SHARED_MEMORY] = "shared_memory",
    [CAUSE_COPY_ON_WRITE] = "copy_on_write",
    [CAUSE_PROCESSES] = "processes",
    [CAUSE_THREADS] = "threads",
    [CAUSE_DEVICE] = "device",
    [CAUSE_PINNED] = "pinned",
    [CAUSE_MANAGED] = "managed",
    [CAUSE_KERNEL] = "kernel",
    [CAUSE_FRAGMENTATION] = "fragmentation",
};
