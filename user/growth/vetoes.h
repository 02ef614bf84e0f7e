/* Step 3. Rises that are real but are not leaks: a warm-up, and one more tooth of a sawtooth. */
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

/* True if the line could still be a warm-up, of the job or of a new phase of it. */
bool warm_up_explains(const struct detector_options *options, const struct level_history *history,
                      const struct line *line);
