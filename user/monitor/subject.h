/* The series of one process, one job or the node, and the verdict on them all. */
#pragma once

#include "monitor/devices.h"
#include "monitor/tick.h"

#define SUBJECT_KEY_SIZE (JOB_ID_SIZE + 32)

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

struct subject {
    char key[SUBJECT_KEY_SIZE]; /* Names its saved state */
    double start_boot_seconds;  /* State that was saved earlier was a namesake's */
    bool keeps_recent;
    bool missed_release; /* Its mapped bytes can rise with no leak */
    struct usage usage;
    struct series *series; /* The host's comes first */
    struct series *lead;
};

/* Returns NULL when out of memory. */
struct subject *subject_new(const struct tick *tick, const char *key, double start_boot_seconds,
                            bool keeps_recent);
void subject_free(struct subject *subject);

/* Whether an earlier run was judging the subject with this key. */
bool subject_is_inherited(const struct tick *tick, const char *key);

/* A piece of the subject's inherited state, or NULL. */
const struct saved *subject_inherited(const struct subject *subject, const struct tick *tick,
                                      const char *piece);

/* Judges this tick's readings. The caller then sets the host's cause and limit, and concludes. */
void subject_observe(struct subject *subject, const struct tick *tick,
                     const struct host_memory *host, const struct gpu_usage *gpus);

/* Joins the signals into one finding, forecasts each, and chooses the lead. */
void subject_conclude(struct subject *subject);

/* These take NULL, for a subject that is not being judged. */
bool subject_is_growing(const struct subject *subject);
bool subject_has_news(const struct subject *subject);

void subject_save(const struct subject *subject, const struct tick *tick, struct saved **table);
void subject_save_piece(const struct subject *subject, const struct tick *tick,
                        struct saved **table, const char *piece, const void *data, size_t size);
