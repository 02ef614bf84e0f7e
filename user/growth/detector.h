/*
 * Judges one series of memory readings as they arrive. Pure: no I/O, no clock, no allocation
 * after detector_new(). It keeps a history, finds candidate lines in it, vetoes those that are no
 * leak, and follows the episode that the rest make. docs/verdict.md explains the method.
 */
#pragma once

#include <stddef.h>

#include "growth/options.h"
#include "model/verdict.h"

struct detector;

/* Returns NULL when out of memory. */
struct detector *detector_new(const struct detector_options *options);
void detector_free(struct detector *detector);

/* `seconds` is on any clock that does not go back. A sample that is NAN or not later is ignored. */
void detector_add(struct detector *detector, double seconds, double bytes);

struct trend detector_trend(const struct detector *detector);

/* Until the usual peaks reach the limit; 0 if they have. NAN without growth or without a limit. */
double trend_seconds_to_limit(const struct trend *trend, double limit_bytes);

/* The whole state as bytes, at most 8 KiB, valid until the detector next changes. */
const void *detector_save(const struct detector *detector, size_t *size);

/* Takes saved state back. -EINVAL, and no change, if it has other options or an unknown layout. */
int detector_restore(struct detector *detector, const void *state, size_t size);
