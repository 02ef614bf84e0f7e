/*
 * Finds the shortest path to each object from a global or a local, breadth first. Paths from the
 * user's own code come before all others.
 */
#pragma once

#include "base/address_set.h"
#include "base/array.h"
#include "explain/holders/cpu_budget.h"
#include "explain/python/references.h"
#include "explain/python/threads.h"

#define PATH_MAX_STEPS 32

/* A tensor, an array or a long string has a path for each of its names, and others only one. */
struct path {
    struct reference last; /* Its target is the object */
    uint64_t hash;         /* Of all its steps; never 0 */
    int32_t parent;        /* -1 for a root, whose `last.code` is its module's dict if it has one */
    bool own;
    bool is_value;     /* When the path was found */
    bool is_alias;     /* Not the first path to its object */
    bool through_item; /* Rather than through attributes alone */
    bool may_shift;    /* Through an index that can soon be another item's */
};

struct paths {
    ARRAY_OF(struct path) list;
    bool complete;
};

struct path_search {
    const struct running_frames *frames;
    const uint64_t *generators; /* Their locals are roots too */
    size_t generator_count;
    /* The code of frames that have lasted. Other frames give names only where these give none. */
    const struct address_set *lasting_code;
    /* The hashes of paths to values that are being followed, and of each part of those paths. */
    const struct address_set *value_paths;
    bool everywhere; /* Otherwise libraries' globals are followed only along those */
};

/* The caller frees `paths->list.items`. */
void paths_find(struct python *python, const struct path_search *options, struct cpu_budget *budget,
                struct paths *paths);

/* Sets `steps`, the root first, and returns how many there are; 0 if they are too many. */
size_t paths_steps(const struct paths *paths, const struct path *path,
                   const struct path *steps[PATH_MAX_STEPS]);

/* The same steps as they are now, since an object on the way may have been replaced. Or 0. */
size_t paths_follow(struct python *python, const struct paths *paths, const struct path *path,
                    struct reference steps[PATH_MAX_STEPS]);
