/* What is said about one series. Bytes and seconds throughout; NAN stands for unknown. */
#pragma once

#include <stdbool.h>

enum state { STATE_UNKNOWN, STATE_STEADY, STATE_GROWING, STATE_COUNT };

enum signal {
    SIGNAL_HOST,
    SIGNAL_DEVICE,
    SIGNAL_DEVICE_POOL,
    SIGNAL_UVM_MAPPED,
    SIGNAL_UVM_MANAGED,
    SIGNAL_COUNT,
};

/* These are read as they stand. The others are added up from events, since memcreep started. */
static inline bool signal_is_level(enum signal signal)
{
    return signal < SIGNAL_UVM_MAPPED;
}

static inline bool signal_is_on_device(enum signal signal)
{
    return signal == SIGNAL_DEVICE || signal == SIGNAL_DEVICE_POOL;
}

enum cause {
    CAUSE_NONE,
    CAUSE_ANONYMOUS,
    CAUSE_SHARED_MEMORY,
    CAUSE_COPY_ON_WRITE,
    CAUSE_PROCESSES,
    CAUSE_THREADS,
    CAUSE_DEVICE,
    CAUSE_PINNED,
    CAUSE_MANAGED,
    CAUSE_KERNEL,
    CAUSE_FRAGMENTATION,
    CAUSE_COUNT,
};

/* The detector's answer. All but `state` is NAN unless the state is growing. */
struct trend {
    enum state state;
    double rate_bytes_per_second;
    double rate_low_bytes_per_second;
    double rate_high_bytes_per_second;
    double since_seconds; /* When the growth began, on the samples' clock */
    double peak_bytes;    /* The level now, at the top of a usual peak */
};

enum risk_level {
    RISK_UNKNOWN, /* No limit is known */
    RISK_NONE,
    RISK_NEAR,
    RISK_FULL, /* It rose until there was no more room, and has stayed there */
    RISK_LEVEL_COUNT,
};

/* The risk rule's answer. All but `level` is NAN unless that is near or full. */
struct risk {
    enum risk_level level;
    double since_seconds; /* When the rise began */
    double rate_bytes_per_second;
    double seconds_left;
};

/* Both answers, with what they are of, why, and where it ends. */
struct verdict {
    struct trend trend;
    struct risk risk;
    enum signal signal;
    enum cause cause;
    double limit_bytes;
    double seconds_to_limit;
};

struct trend trend_without_growth(enum state state);
struct risk risk_without_rise(enum risk_level level);

/* A verdict with no cause and no limit yet. */
struct verdict verdict_from_trend(enum signal signal, struct trend trend);

/* Sets the risk, and the time left if that is sooner by the risk than by the trend. */
void verdict_set_risk(struct verdict *verdict, struct risk risk);

static inline bool verdict_is_growing(const struct verdict *verdict)
{
    return verdict->trend.state == STATE_GROWING;
}

static inline bool verdict_is_at_risk(const struct verdict *verdict)
{
    return verdict->risk.level >= RISK_NEAR;
}

/* Growing, at risk, or both. */
static inline bool verdict_is_alarm(const struct verdict *verdict)
{
    return verdict_is_growing(verdict) || verdict_is_at_risk(verdict);
}

/* For --fail-on-growth: growth that stopped only for lack of room is not over. */
static inline bool verdict_is_growing_or_full(const struct verdict *verdict)
{
    return verdict_is_growing(verdict) || verdict->risk.level == RISK_FULL;
}

/* Those of the growth, or else of the rise that put it at risk; NAN with neither. */
double verdict_rate(const struct verdict *verdict);
double verdict_since_seconds(const struct verdict *verdict);

/* For a person: "full" or "at risk", and otherwise the state's name. */
const char *verdict_word(const struct verdict *verdict);

/* The names in JSON, metrics and history. Those of CAUSE_NONE and RISK_UNKNOWN are NULL. */
extern const char *const state_names[STATE_COUNT];
extern const char *const risk_level_names[RISK_LEVEL_COUNT];
extern const char *const signal_names[SIGNAL_COUNT];
extern const char *const cause_names[CAUSE_COUNT];
