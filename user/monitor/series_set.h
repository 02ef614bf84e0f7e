/* The series of one process, one job or the node, and the verdict on them all. */
#pragma once

#include "growth/detector.h"
#include "growth/pool_history.h"
#include "growth/risk.h"
#include "monitor/devices.h"
#include "monitor/options.h"

#define SERIES_KEY_SIZE (JOB_ID_SIZE + 32)

struct series {
    struct series *next;
    struct series_view view;
    struct detector *detector;
    struct sample_buffer samples;
    struct sample_buffer *recent; /* This and the next are for jobs only */
    struct risk_history *peaks;
    struct pool_history *pool; /* This and the next are for SIGNAL_DEVICE_POOL only */
    struct risk_history *exact_peaks;
    double releasable_bytes; /* For SIGNAL_DEVICE: its pool's, as last known */
    enum device_part device_part;
    bool was_at_risk; /* At the tick before */
    struct limit limit;
    uint64_t observed_tick;
    double sampled_seconds;
    bool is_stale;
};

struct series_set {
    const struct monitor_options *options;
    struct saved *const *inherited; /* What an earlier run saved, while that is of use */
    char key[SERIES_KEY_SIZE];      /* Names its saved state */
    double start_boot_seconds;      /* State that was saved earlier was a namesake's */
    bool is_job;
    bool missed_release;          /* Its mapped bytes can rise with no leak */
    struct detector *mapped_once; /* Of what is mapped on any GPU, once there are two */
    struct usage usage;
    struct series *host; /* The first of the list */
    struct series *lead;
};

#define FOR_EACH_SERIES(series, set)                                                               \
    for (struct series * (series) = (set) ? (set)->host : NULL; (series); (series) = (series)->next)

/* Returns NULL when out of memory. */
struct series_set *series_set_new(const struct monitor_options *options,
                                  struct saved *const *inherited, const char *key,
                                  double start_boot_seconds, bool is_job);
void series_set_free(struct series_set *set);

/* Whether an earlier run was judging the series with this key. */
bool series_set_is_inherited(struct saved *inherited, const char *key);

/* Copies a piece of the set's inherited state. False if there is none of that size. */
bool series_set_restore_piece(const struct series_set *set, const char *piece, void *data,
                              size_t size);

/* What was saved as that piece, or else new ones; NULL when out of memory. For free(). */
struct risk_history *series_set_new_peaks(const struct series_set *set, const char *piece);

/* Judges this tick's readings. The caller then forecasts the host, sets its cause, and concludes.
 */
void series_set_observe(struct series_set *set, const struct tick *tick,
                        const struct host_memory *host, const struct gpu_usage *gpus);

/*
 * Sets the limit, the time left and the risk; once a tick. A limit whose `bytes` are NAN is as
 * large as the series can get. `unseen_bytes` take up its room too, and are not in the series.
 */
void series_forecast(struct series *series, const struct tick *tick, struct limit limit,
                     double unseen_bytes);

/* NULL if the set has no such series. */
struct series *series_set_find(const struct series_set *set, enum signal signal,
                               const char *device);

/* These take NULL, for a process or a job that is not being judged. */
bool series_set_is_alarm(const struct series_set *set);
bool series_set_has_news(const struct series_set *set);

void series_set_save(const struct series_set *set, const struct tick *tick, struct saved **table);
void series_set_save_piece(const struct series_set *set, const struct tick *tick,
                           struct saved **table, const char *piece, const void *data, size_t size);
