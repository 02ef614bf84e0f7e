/* Wording that several views share. The text is raw: escape it for where it goes. */
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "model/snapshot.h"

struct phrase {
    char text[1024];
};

struct phrase phrase_format(const char *format, ...) PRINTF_LIKE(1);
#define PHRASE_APPEND(phrase, ...) text_append((phrase).text, sizeof((phrase).text), __VA_ARGS__)

/* "Host memory", "Device memory on gpu 5c3e1a2b" */
struct phrase phrase_memory(enum signal signal, const char *device);

/* "host", "gpu 5c3e1a2b", "pool 5c3e1a2b", "mapped 5c3e1a2b", "managed" */
struct phrase phrase_series(enum signal signal, const char *device);

/* "train.py of ada, slurm job 77314" */
struct phrase phrase_job(const struct job_key *job, const struct job_description *description);

enum time_left_form { TIME_LEFT, TIME_LEFT_IN_STEPS, TIME_LEFT_IN_A_ROW, TIME_LEFT_IN_A_COLUMN };

/* `lead`, then "full in about 6 h"; in a row "6 h left", and in a column "6 h". Empty for NAN. */
struct phrase phrase_time_left(const char *lead, double seconds, enum time_left_form form);

/*
 * For a series that grows or is at risk:
 * "Host memory is growing by 2.8 GiB/h (2.6 GiB/h to 3.0 GiB/h) towards ...: full in about 6 h."
 */
struct phrase phrase_alarm(const struct verdict *verdict, const char *device,
                           enum limit_kind limit);

/* "Pid 4182 ran out of memory on cuda:0 at train.py:31 in step, and died of it. It asked for ..."
 */
struct phrase phrase_gpu_oom(const struct gpu_oom *oom);
