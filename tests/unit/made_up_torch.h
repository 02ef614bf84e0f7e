/* A made-up PyTorch, with three tensors and a graph, in words that stand for a process's memory. */
#pragma once

#include <string.h>

#include "remote/tensor.h"

enum {
    MADE_UP_CLASSES = 0x1000, /* These two are in a library */
    MADE_UP_CODE = 0x2000,
    MADE_UP_OBJECTS = 0x3000,
    MADE_UP_BYTES = 0x6000,
    MADE_UP_TENSORS = 3,
    MADE_UP_DATA = 0x100000, /* Beyond the end, so that no value can be read */
};

enum made_up_class {
    SINGLE_BASE,
    COUNTED,
    TENSOR,
    STORAGE,
    META,
    NODE,
    ADD_NODE,
    PYTHON_NODE,
    CLASS_COUNT
};

/* Each tensor has these parts side by side. */
enum {
    AT_OBJECT = 0,
    AT_TENSOR = 0x40,
    AT_STORAGE = 0x140,
    AT_META = 0x1c0,
    AT_EDGES = 0x240,
    AT_NODE = 0x280,
    TENSOR_PARTS_BYTES = 0x500
};

static inline uint64_t made_up_vtable(unsigned int class)
{
    return MADE_UP_CLASSES + 0x100ULL * (class % CLASS_COUNT) + 16;
}

static inline uint64_t made_up_part(unsigned int tensor, uint64_t part)
{
    return MADE_UP_OBJECTS + (uint64_t)(tensor % MADE_UP_TENSORS) * TENSOR_PARTS_BYTES + part;
}

static inline void made_up_classes(uint64_t *words)
{
    static const struct {
        const char *name;
        enum made_up_class base;
    } classes[CLASS_COUNT] = {
        [SINGLE_BASE] = {"N10__cxxabiv120__si_class_type_infoE", SINGLE_BASE},
        [COUNTED] = {"N3c1020intrusive_ptr_targetE", SINGLE_BASE},
        [TENSOR] = {"N3c1010TensorImplE", COUNTED},
        [STORAGE] = {"N3c1011StorageImplE", COUNTED},
        [META] = {"N5torch8autograd12AutogradMetaE", SINGLE_BASE},
        [NODE] = {"N5torch8autograd4NodeE", COUNTED},
        [ADD_NODE] = {"12AddBackward0", NODE},
        [PYTHON_NODE] = {"N5torch8autograd6PyNodeE", NODE},
    };

    for (unsigned int i = 0; i < CLASS_COUNT; i++) {
        uint64_t vtable = made_up_vtable(i), info = vtable + 16, name = info + 24;

        words[vtable / 8 - 1] = info;
        words[vtable / 8 + 1] = MADE_UP_CODE;
        words[info / 8] = classes[i].base ? made_up_vtable(SINGLE_BASE) : 0;
        words[info / 8 + 1] = name;
        words[info / 8 + 2] = made_up_vtable(classes[i].base) + 16;
        memcpy(&words[name / 8], classes[i].name, strlen(classes[i].name) + 1);
    }
    /* A destructor that frees 512 bytes, in both instruction sets. */
    words[MADE_UP_CODE / 8] = 0x200be;
    words[MADE_UP_CODE / 8 + 1] = 0xd2804001;
}

/* Tensor i has 1000 (i + 1) floats on cuda:i. Its node saves it, and leads to the one before. */
static inline void made_up_torch(uint64_t *words, const struct torch_layout *layout)
{
    memset(words, 0, MADE_UP_BYTES);
    made_up_classes(words);
    for (unsigned int i = 0; i < MADE_UP_TENSORS; i++) {
        uint64_t *tensor = &words[made_up_part(i, AT_TENSOR) / 8];
        uint64_t *storage = &words[made_up_part(i, AT_STORAGE) / 8];
        uint64_t *meta = &words[made_up_part(i, AT_META) / 8];
        uint64_t *node = &words[made_up_part(i, AT_NODE) / 8];
        uint64_t *dimensions = &tensor[layout->tensor_dimensions / 8];
        uint64_t *edges = &node[layout->node_edges / 8];

        words[made_up_part(i, layout->object_tensor) / 8] = made_up_part(i, AT_TENSOR);
        tensor[0] = made_up_vtable(TENSOR);
        storage[0] = made_up_vtable(STORAGE);
        meta[0] = made_up_vtable(META);
        node[0] = made_up_vtable(ADD_NODE);
        tensor[1] = storage[1] = node[1] = 1;
        tensor[layout->tensor_storage / 8] = made_up_part(i, AT_STORAGE);
        tensor[layout->tensor_storage / 8 + 1] = made_up_part(i, AT_META);
        dimensions[0] = 2;
        dimensions[1] = 1000;
        dimensions[2] = i + 1;
        dimensions[DIMENSIONS_ELEMENTS / 8] = 1000ULL * (i + 1);
        dimensions[DIMENSIONS_TYPE / 8] = 6;
        storage[layout->storage_data / 8] = (i + 1ULL) * MADE_UP_DATA;
        storage[(layout->storage_data + DATA_DELETER) / 8] = MADE_UP_CODE;
        storage[(layout->storage_data + DATA_DEVICE) / 8] = i << 8 | 1;
        storage[layout->storage_bytes / 8] = 4000ULL * (i + 1);
        meta[2] = made_up_part(i, AT_NODE);
        edges[-9] = edges[-8] = i;
        edges[0] = made_up_part(i, AT_EDGES);
        edges[1] = edges[2] = edges[0] + 16;
        words[edges[0] / 8] = i ? made_up_part(i - 1, AT_NODE) : 0;
        node[50] = made_up_part(i, AT_TENSOR);
    }
}

static inline struct regions made_up_regions(void)
{
    static struct region library = {MADE_UP_CLASSES,  MADE_UP_OBJECTS,    .inode = 1,
                                    .writable = true, .executable = true, .path = "libc.so.6"};

    return (struct regions){{.items = &library, .count = 1}};
}
