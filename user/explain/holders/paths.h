/*
 * Finds the shortest path to each object from a global or a local, breadth first. Paths from the
 * user's own code come before all others.
 */
#pragma once

#include "base/address_set.h"
#include "base/array.h"
#include "explain/holders/cpu_budget.h"
#include "explain/python/references.h"
#include "model/explanation.h"

struct path {
    struct reference last; /* Its target is the object */
    int32_t parent;        /* -1 for a root, whose `last.code` is its module's dict if it has one */
    uint32_t hash;         /* Of all its steps */
    bool own;
};

struct paths {
    ARRAY_OF(struct path) list;
    bool complete;
};

struct path_search {
    const uint64_t *generators; /* Their locals are roots too */
    size_t generator_count;
    /* The code of frames that have lasted. Other frames give names only where these give none. */
    const struct address_set *lasting_code;
    bool own_only;
};

/* The caller frees `paths->list.items`. */
void paths_find(struct python *python, const struct path_search *options, struct cpu_budget *budget,
                struct paths *paths);

/* Sets the holder's name, function and file. */
void paths_name(struct python *python, const struct paths *paths, const struct path *path,
                struct holder *holder);

/* Calls `visit` for each frame of each thread, outermost first. */
void paths_each_frame(struct python *python, void (*visit)(void *context, uint64_t frame),
                      void *context);
