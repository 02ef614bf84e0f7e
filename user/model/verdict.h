/* What is said about one series. Bytes and seconds throughout; NAN stands for unknown. */
#pragma once

enum state { STATE_UNKNOWN, STATE_STEADY, STATE_GROWING, STATE_COUNT };

enum signal { SIGNAL_HOST, SIGNAL_DEVICE, SIGNAL_UVM_MAPPED, SIGNAL_UVM_MANAGED, SIGNAL_COUNT };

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

/* A trend, with what it is of, why, and where it ends. */
struct verdict {
    struct trend trend;
    enum signal signal;
    enum cause cause;
    double limit_bytes;
    double seconds_to_limit;
};

struct trend trend_without_growth(enum state state);

/* A verdict with no cause and no limit yet. */
struct verdict verdict_from_trend(enum signal signal, struct trend trend);

/* The names in JSON, metrics and history. That of CAUSE_NONE is NULL. */
extern const char *const state_names[STATE_COUNT];
extern const char *const signal_names[SIGNAL_COUNT];
extern const char *const cause_names[CAUSE_COUNT];
