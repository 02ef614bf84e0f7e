/* How much data a string, a bytes object or an array has. None of the data is read. */
#pragma once

#include "explain/python/objects.h"

#define NDARRAY_BASE 48

struct buffer {
    uint64_t data;
    uint64_t bytes;        /* 0 in a view, whose data is another object's */
    uint64_t viewed_bytes; /* What it shows */
};

static inline bool python_has_buffer(const struct python_type *type)
{
    return (type->kind >= PYTHON_STRING && type->kind <= PYTHON_ARRAY) ||
           type->kind == PYTHON_NDARRAY || type->kind == PYTHON_MEMORYVIEW;
}

/* Whether its size is that of its own data: a buffer, or a tensor that is no parameter. */
static inline bool python_is_value(const struct python_type *type)
{
    return type && (type->kind == PYTHON_TENSOR || python_has_buffer(type)) && !type->is_parameter;
}

/* Takes only an object that has a buffer. False if its size is unknown. */
bool python_buffer(struct python *python, uint64_t object, const struct python_type *type,
                   struct buffer *buffer);
