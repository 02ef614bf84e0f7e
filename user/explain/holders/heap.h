/*
 * Follows one Python heap over several looks. The first and the last walk all of it; those between
 * only read the lengths of the containers, which tells steady growth from a chance difference.
 */
#pragma once

#include <stdatomic.h>

#include "base/array.h"
#include "explain/holders/items.h"
#include "model/explanation.h"

#define HEAP_LOOKS 7

struct grown_container {
    struct holder holder; /* Without its pid */
    struct item_summary items;
    bool own; /* Reached from the user's own code */
};

struct heap_findings {
    ARRAY_OF(struct grown_container) containers;
    ARRAY_OF(struct growing_type) types;
    bool finished; /* The last look was taken */
    bool partial;
    bool out_of_time;
};

struct heap;

/* `cancelled`, which may be NULL, ends a look early. */
struct heap *heap_new(const struct python_runtime *runtime, const atomic_bool *cancelled);
void heap_free(struct heap *heap);

/* Call it HEAP_LOOKS times, at even intervals. */
void heap_look(struct heap *heap, struct memory *memory, double now_seconds);

/* They belong to the heap, but the caller may take strings from them and leave NULL. */
struct heap_findings *heap_findings(struct heap *heap);

/* Whether lengths, one a look and negative where unknown, show growth that goes on. */
bool heap_lengths_grow(const int32_t lengths[HEAP_LOOKS]);
