/* Step 3. Rises that are real but are not leaks: a warm-up, a recovery, a tooth of a sawtooth. */
#pragma once

#include "growth/line.h"
#include "growth/options.h"

struct tooth {
    double start_seconds;
    double end_seconds;
    double base_bytes;
    double height_bytes;
};

/* Starts as all zeros. */
struct sawtooth {
    struct tooth rising; /* It may yet fall */
    struct tooth fallen; /* The last that did */
    double fall_seconds; /* When it did */
    uint64_t repeated;   /* It was much like the one before it */
};

/* Call it for every rise that is seen, whether or not it is reported. */
void sawtooth_note_rise(struct sawtooth *sawtooth, const struct line *line);

/* Call it when `finest` has gained a point. */
void sawtooth_note_level(struct sawtooth *sawtooth, const struct scale *finest);

/* True if the line is not much longer, higher or slower than the last tooth that fell. */
bool sawtooth_explains(const struct sawtooth *sawtooth, const struct detector_options *options,
                       const struct line *line);

/*
 * True if the line may be two teeth with a step between them that hid the fall: memory climbed
 * like this before the line too, and the line is not much higher than the usual fall.
 */
bool hidden_fall_explains(const struct level_history *history, const struct line *line);

/* True if the line could still be a warm-up, of the job or of a new phase of it. */
bool warm_up_explains(const struct detector_options *options, const struct level_history *history,
                      const struct line *line);

/* True if the line has only won back part of a drop that came just before it, and not for long. */
bool recovery_explains(const struct detector_options *options, const struct level_history *history,
                       const struct line *line);
