/* The frames that a process's Python threads are running. */
#pragma once

#include "base/array.h"
#include "explain/python/objects.h"

struct running_frames {
    ARRAY_OF(uint64_t); /* Each thread's, outermost first */
};

/* Replaces what `frames` has. The caller frees the items. */
void python_list_frames(struct python *python, struct running_frames *frames);
