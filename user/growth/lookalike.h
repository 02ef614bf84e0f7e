/* Rises that are real but are not leaks: a warm-up, and one more tooth of a sawtooth. */
#pragma once

#include <stdbool.h>

#include "growth/detector.h"
#include "growth/line.h"
#include "growth/past.h"

struct tooth {
    double start_seconds;
    double end_seconds;
    double base_bytes;
    double height_bytes;
};

/* Starts as all zeros. */
struct teeth {
    struct tooth rising;     /* It may yet be given back */
    struct tooth given_back; /* The last that was */
    double fall_seconds;     /* When it was */
    uint64_t repeated;       /* It was much like the one before it */
};

/* Call it for every rise that is seen, whether or not it is reported. */
void teeth_note_rise(struct teeth *teeth, const struct line *line);

/* Call it when `finest` has gained a point. */
void teeth_note_level(struct teeth *teeth, const struct scale *finest);

/* True if the line is not much longer, higher or slower than the last rise that was given back. */
bool teeth_explain(const struct teeth *teeth, const struct detector_options *options,
                   const struct line *line);

/* The time that a warm-up is allowed, at least the minimum span. */
double warm_up_seconds(const struct detector_options *options);

/* True if the line could still be a warm-up, of the job or of a new phase of it. */
bool warm_up_explains(const struct detector_options *options, const struct past *past,
                      const struct line *line);
