/* What the newest items of a container are, and how much memory each keeps alive. */
#pragma once

#include "explain/python/objects.h"

struct item_summary {
    char type[PYTHON_NAME_BYTES]; /* "Tensor", "tuple of Tensor, int"; empty if none was readable */
    double bytes;                 /* On average, of what Python itself stores */
    bool only_numbers;
    bool reach_extension; /* Objects that may own more than `bytes` says */
    bool reach_array;
};

struct item_summary items_summarise(struct python *python, uint64_t container,
                                    const struct python_type *type);
