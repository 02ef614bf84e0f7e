/* Follows the lengths of lists, dicts, sets, deques and the user's tuples from look to look. */
#pragma once

#include "explain/holders/look.h"

/*
 * Among many temporaries that take turns at one address, some will seem to grow. A container is
 * taken to be the same one throughout only if it keeps its oldest item, or its path.
 */
struct container {
    uint64_t address, type;
    uint64_t oldest_item;
    uint64_t path_hash; /* 0 if it had no path */
    int32_t lengths[HEAP_LOOKS];
    bool oldest_changed;
    bool is_variable; /* The user's own, with no subscript, and so followed if it is replaced */
    bool was_replaced;
};

/* Starts zeroed. */
struct containers {
    ARRAY_OF(struct container) watched;
    struct address_set addresses;
    struct address_set variables; /* The hashes of their paths */
    bool too_many;
};

void containers_release(struct containers *containers);

/* Whether it is worth watching even with no name. */
bool container_is_long(struct python *python, uint64_t object, const struct python_type *type);

/* Does nothing for any other kind of object. `path` may be NULL. */
void containers_watch(struct containers *containers, struct look *look, uint64_t object,
                      const struct path *path);

/* In each look after the first, once it has its paths. */
void containers_read_lengths(struct containers *containers, struct look *look);

/* Adds those that have grown so far, measured. In the last look they also get their names. */
void containers_describe(struct containers *containers, struct look *look, struct grown_list *list);
