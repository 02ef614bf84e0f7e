/*
 * Where one process's PyTorch keeps what we read. That moves between releases and builds, so it is
 * found out from the process's own objects, with no table of versions.
 */
#pragma once

#include "remote/cxx_class.h"

enum torch_class {
    TORCH_TENSOR,
    TORCH_UNDEFINED_TENSOR,
    TORCH_STORAGE,
    TORCH_AUTOGRAD_META,
    TORCH_NODE,
    TORCH_ACCUMULATE_GRAD,
    TORCH_PYTHON_NODE,
    TORCH_COPY_SLICES,
    TORCH_COUNTED, /* It has its reference count in itself */
    TORCH_PROCESS_GROUP,
};

/* Offsets in bytes, each 0 until it is known. */
struct torch_layout {
    uint32_t object_tensor;     /* In the Python object */
    uint32_t tensor_storage;    /* In a TensorImpl. Its AutogradMeta comes next */
    uint32_t tensor_dimensions; /* Its sizes, element count and type follow */
    uint32_t storage_data;      /* In a StorageImpl. Its deleter and device follow */
    uint32_t storage_bytes;
    uint32_t node_edges;
};

/* What is the same from PyTorch 1.13 on, counted from the offsets above. */
enum {
    DIMENSIONS_SIZES = 8,
    DIMENSIONS_ELEMENTS = 96,
    DIMENSIONS_TYPE = 104,
    DATA_DELETER = 8,
    DATA_DEVICE = 24,
};

struct torch {
    struct cxx_classes classes;
    struct torch_layout layout;
};

/* Takes a zeroed `torch` or a used one, which keeps its layout. `memory` may be NULL. */
void torch_read_through(struct torch *torch, struct memory *memory);

/* Learns what it can from Python objects that are tensors, unless it knows all that already. */
void torch_learn(struct torch *torch, const uint64_t *objects, size_t count);

/* Whether `object` is of that class, and its reference count, if it has one, is above zero. */
bool torch_is(struct torch *torch, uint64_t object, enum torch_class class);

/* The bytes of the elements that a TensorImpl shows. Negative if that is unknown. */
double torch_viewed_bytes(struct torch *torch, uint64_t tensor);

static inline uint64_t torch_word(struct torch *torch, uint64_t address)
{
    return memory_word(torch->classes.memory, address);
}
