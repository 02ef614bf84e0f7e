/* Lists a process and its descendants. */
#pragma once

#include "base/array.h"
#include "model/reading.h"

struct family {
    ARRAY_OF(struct process_reading) members; /* The root, any ranks, then the largest */
};

/*
 * The family is `root`, unless that is 0, those that `is_known` accepts, and all that descend from
 * them, but never memcreep itself. The caller frees the items. Returns 0 or a negative errno.
 */
int family_list(struct family *family, pid_t root,
                bool (*is_known)(void *context, const struct process_reading *reading),
                void *context);
