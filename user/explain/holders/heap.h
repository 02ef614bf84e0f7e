/*
 * Follows one Python heap over several looks. The first and the last walk all of it; those between
 * only read what was found, which tells steady growth from a chance difference.
 */
#pragma once

#include <stdatomic.h>

#include "explain/holders/look.h"

struct heap_findings {
    struct grown_list grown; /* So far; they have names only once the last look was taken */
    struct grown_list largest;
    ARRAY_OF(struct growing_type) types;
    bool collector_is_off;
    bool finished; /* The last look was taken */
    bool partial;
    bool out_of_time;
};

struct heap;

/* `cancelled`, which may be NULL, ends a look early. */
struct heap *heap_new(const struct python_runtime *runtime, const atomic_bool *cancelled);
void heap_free(struct heap *heap);

/* Call it HEAP_LOOKS times. */
void heap_look(struct heap *heap, struct memory *memory);

/* They belong to the heap, but the caller may take what they own and leave zeros. */
struct heap_findings *heap_findings(struct heap *heap);
