/* Measures all that Python objects keep alive, at any depth. */
#pragma once

#include "explain/holders/look.h"

struct pending_object {
    uint64_t address;
    float times;
    bool is_base;  /* Of a view */
    bool in_frame; /* Reached through a frame */
};

struct measure {
    struct look *look;
    struct tally tally;
    bool follows_named; /* Even what has a name of its own, and so would stay anyway */
    bool reaches_array, has_unsized_array;
    const struct python_type *unsized;
    const struct python_type *searched; /* Of a tensor whose data was found by data_search() */
    struct graph_gain *graph_gain;      /* For the first object, if that is a tensor; or NULL */
    ARRAY_OF(struct pending_object) pending;
    struct pending_object current;
};

/* Call measure_finish() afterwards. */
struct measure measure_begin(struct look *look, enum effort effort);

/* Adds what was not counted yet to `tally.size`. False if there is no such object. */
bool measure_add(struct measure *measure, uint64_t object);

/* What a container itself takes for each item. */
double measure_entry_bytes(const struct python_type *type);

/* Gives `grown` these figures, of which `rate` may be NULL, and frees the rest. */
void measure_finish(struct measure *measure, const struct size *size, const struct size *rate,
                    struct grown *grown);
