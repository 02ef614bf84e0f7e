/*
 * Reads CPython's objects from outside. An address may be stale or hostile: every function checks
 * what it reads, does a bounded amount of work, and fails by returning nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash_table.h"
#include "explain/python/layout.h"
#include "remote/memory.h"

#define PYTHON_MAX_SLOTS  24
#define PYTHON_SAMPLES    8
#define PYTHON_NAME_BYTES 128
#define PYTHON_PATH_BYTES 1024

/* The addresses in one interpreter that everything else is reached from. */
struct python_runtime {
    const struct python_layout *layout; /* NULL if there is no interpreter that we know */
    uint64_t threads;                   /* Of the pointer to the first thread state */
    uint64_t modules;                   /* Of the pointer to sys.modules */
    uint64_t gc;
};

/* A subclass has the kind of its base. */
enum python_kind {
    PYTHON_OTHER,
    PYTHON_NUMBER, /* Or None */
    PYTHON_STRING,
    PYTHON_BYTES,
    PYTHON_BYTEARRAY,
    PYTHON_ARRAY, /* Of the standard library */
    PYTHON_CODE,
    PYTHON_LIST,
    PYTHON_DICT,
    PYTHON_SET,
    PYTHON_DEQUE,
    PYTHON_TUPLE,
    PYTHON_TYPE,
    PYTHON_MODULE,
    PYTHON_FUNCTION,
    PYTHON_CELL,
    PYTHON_GENERATOR,
    PYTHON_LRU_CACHE,
    PYTHON_LRU_ENTRY, /* Of a cache that has a maxsize */
    PYTHON_FRAME,
    PYTHON_MEMORYVIEW,
    PYTHON_OPAQUE, /* Written in C, with fields that are known only by where they point */
    PYTHON_NDARRAY,
    PYTHON_TENSOR,
    PYTHON_STORAGE,
};

enum {
    PYTHON_INLINE_VALUES = 1 << 2,
    PYTHON_MANAGED_DICT = 1 << 4,
    PYTHON_HEAP_TYPE = 1 << 9,
    PYTHON_HAS_GC = 1 << 14,
};

struct python_type {
    uint64_t address;
    char name[PYTHON_NAME_BYTES];
    enum python_kind kind;
    bool is_extension; /* It may own memory that Python knows nothing of */
    bool is_array;     /* Another library's tensor or the like, which surely does */
    bool is_parameter;
    uint64_t base_bytes; /* The basic size of the base that it has its kind from */
    uint64_t flags, basic_bytes, item_bytes;
    int64_t dict_offset;
    struct {
        uint64_t name; /* A C string */
        uint32_t offset;
    } slots[PYTHON_MAX_SLOTS];
    size_t slot_count;
    /* For a census to fill in. */
    uint64_t instances;
    uint64_t late_instance; /* One from the second half of them */
    uint64_t samples[PYTHON_SAMPLES], sampled;
    UT_hash_handle hh;
};

/* Zero `types` to begin with. They are remembered until python_forget(). */
struct python {
    struct python_runtime runtime;
    struct memory *memory;
    struct python_type *types;
};

/* Drops all that was read, so that what follows sees the process as it is now. */
void python_forget(struct python *python);

static inline uint64_t python_word(struct python *python, uint64_t address)
{
    return memory_word(python->memory, address);
}

/* NULL unless `object` looks like a live object. */
struct python_type *python_type_of(struct python *python, uint64_t object);
bool python_is(struct python *python, uint64_t object, enum python_kind kind);

/* Of a list, dict, set, deque or tuple; otherwise negative. */
int64_t python_length(struct python *python, uint64_t object, const struct python_type *type);

/* 0 if there is no such item. */
uint64_t python_tuple_item(struct python *python, uint64_t tuple, int64_t index);

/* As UTF-8, cut to fit. For names and paths of code only: other strings are the user's data. */
bool python_string(struct python *python, uint64_t object, char *out, size_t size);

/* Like that, but only for an identifier that is interned, as those in source code are. */
bool python_identifier(struct python *python, uint64_t object, char *out, size_t size);

/* Negative unless it is an int from 0 to 2^30. For ranks, bounds and the like: not for data. */
int64_t python_small_int(struct python *python, uint64_t object);
