/* The series of one process, one job or the node, and the verdict on them all. */
#pragma once

#include "growth/detector.h"
#include "monitor/devices.h"
#include "monitor/options.h"

#define SERIES_KEY_SIZE (JOB_ID_SIZE + 32)

struct series {
    struct series *next;
    struct series_view view;
    struct detector *detector;
    struct sample_buffer samples;
    struct sample_buffer *recent; /* For jobs only */
    struct limit limit;
    uint64_t observed_tick;
    double sampled_seconds;
};

struct series_set {
    const struct monitor_options *options;
    struct saved *const *inherited; /* What an earlier run saved, while that is of use */
    char key[SERIES_KEY_SIZE];      /* Names its saved state */
    double start_boot_seconds;      /* State that was saved earlier was a namesake's */
    bool keeps_recent;
    bool missed_release; /* Its mapped bytes can rise with no leak */
    struct usage usage;
    struct series *host; /* The first of the list */
    struct series *lead;
};

#define FOR_EACH_SERIES(series, set)                                                               \
    for (struct series * (series) = (set) ? (set)->host : NULL; (series); (series) = (series)->next)

/* Returns NULL when out of memory. */
struct series_set *series_set_new(const struct monitor_options *options,
                                  struct saved *const *inherited, const char *key,
                                  double start_boot_seconds, bool keeps_recent);
void series_set_free(struct series_set *set);

/* Whether an earlier run was judging the series with this key. */
bool series_set_is_inherited(struct saved *inherited, const char *key);

/* Copies a piece of the set's inherited state. False if there is none of that size. */
bool series_set_restore_piece(const struct series_set *set, const char *piece, void *data,
                              size_t size);

/* Judges this tick's readings. The caller then sets the host's cause and limit, and concludes. */
void series_set_observe(struct series_set *set, const struct tick *tick,
                        const struct host_memory *host, const struct gpu_usage *gpus);

/* Joins the signals into one finding, forecasts each, and chooses the lead. */
void series_set_conclude(struct series_set *set);

/* These take NULL, for a process or a job that is not being judged. */
bool series_set_is_growing(const struct series_set *set);
bool series_set_has_news(const struct series_set *set);

void series_set_save(const struct series_set *set, const struct tick *tick, struct saved **table);
void series_set_save_piece(const struct series_set *set, const struct tick *tick,
                           struct saved **table, const char *piece, const void *data, size_t size);
