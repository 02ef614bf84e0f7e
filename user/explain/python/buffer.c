#include "explain/python/buffer.h"

#include <string.h>

#define MAX_BYTES      (1ULL << 44)
#define MAX_DIMENSIONS 64

/* numpy's array, and its dtype, whose own size tells version 1 from version 2. */
enum { NDARRAY_DATA = 16, NDARRAY_RANK = 24, NDARRAY_SHAPE = 32, NDARRAY_DTYPE = 56 };
enum { NDARRAY_FLAGS = 64, CONTIGUOUS = 3, OWNS_DATA = 4 };
enum { DTYPE_KIND = 24, NUMPY_1_ITEM_BYTES = 32, NUMPY_2_ITEM_BYTES = 40 };
enum { NUMPY_1_DTYPE_BYTES = 96, NUMPY_2_DTYPE_BYTES = 88 };

enum { ARRAY_DATA = 24, ARRAY_DESCRIPTION = 40, BYTEARRAY_DATA = 32, MEMORYVIEW_BYTES = 72 };

/* 0 if that is unknown, as where the items are pointers to more. */
static uint64_t ndarray_item_bytes(struct python *python, uint64_t dtype)
{
    const struct python_type *type = python_type_of(python, dtype);
    char kind = (char)python_word(python, dtype + DTYPE_KIND);

    if (!type || !kind || !strchr("biufcmMSUV", kind))
        return 0;

    /* Every dtype's class descends directly from numpy.dtype, or from an abstract one like it. */
    uint64_t base = python_word(python, type->address + TYPE_BASE);
    uint64_t bytes = python_word(python, base + TYPE_BASIC_SIZE);

    if (bytes == NUMPY_1_DTYPE_BYTES)
        return memory_u32(python->memory, dtype + NUMPY_1_ITEM_BYTES);
    return bytes == NUMPY_2_DTYPE_BYTES ? python_word(python, dtype + NUMPY_2_ITEM_BYTES) : 0;
}

static bool read_ndarray(struct python *python, uint64_t array, struct buffer *buffer)
{
    uint32_t rank = memory_u32(python->memory, array + NDARRAY_RANK);
    uint32_t flags = memory_u32(python->memory, array + NDARRAY_FLAGS);
    uint64_t shape = python_word(python, array + NDARRAY_SHAPE);
    uint64_t bytes = ndarray_item_bytes(python, python_word(python, array + NDARRAY_DTYPE));
    const struct python_type *base =
        python_type_of(python, python_word(python, array + NDARRAY_BASE));

    if (!bytes || rank > MAX_DIMENSIONS)
        return false;
    for (uint32_t i = 0; i < rank; i++)
        if (__builtin_mul_overflow(bytes, python_word(python, shape + 8ULL * i), &bytes))
            return false;
    *buffer = (struct buffer){python_word(python, array + NDARRAY_DATA), bytes, bytes};
    if (flags & OWNS_DATA)
        return true;

    const struct region *region = memory_region(python->memory, buffer->data);

    /* A mapped file takes no memory that the kernel cannot take back. */
    if ((base && (python_has_buffer(base) || base->kind == PYTHON_TENSOR)) ||
        (region && region->inode && !region_is_shared_memory(region)))
        buffer->bytes = 0;
    /* With any other owner, such as a C library, it keeps at least what it shows. */
    return !buffer->bytes || flags & CONTIGUOUS;
}

/* The size follows the type code, which has been one character, a few, and a pointer to some. */
static uint64_t array_item_bytes(struct python *python, uint64_t array)
{
    uint64_t description = python_word(python, array + ARRAY_DESCRIPTION);
    uint32_t bytes = memory_u32(python->memory, description + 4);

    return bytes <= 16 ? bytes : memory_u32(python->memory, description + 8);
}

bool python_buffer(struct python *python, uint64_t object, const struct python_type *type,
                   struct buffer *buffer)
{
    uint64_t bytes = python_word(python, object + OBJECT_SIZE), data = object;

    if (type->kind == PYTHON_NDARRAY)
        return read_ndarray(python, object, buffer) && buffer->viewed_bytes < MAX_BYTES;
    if (type->kind == PYTHON_MEMORYVIEW) {
        *buffer = (struct buffer){.viewed_bytes = python_word(python, object + MEMORYVIEW_BYTES)};
        return true;
    }
    if (type->kind == PYTHON_STRING) {
        bytes *= memory_u32(python->memory, object + STRING_STATE) >> 2 & 7;
    } else if (type->kind == PYTHON_ARRAY) {
        bytes *= array_item_bytes(python, object);
        data = python_word(python, object + ARRAY_DATA);
    } else if (type->kind == PYTHON_BYTEARRAY) {
        data = python_word(python, object + BYTEARRAY_DATA);
    }
    *buffer = (struct buffer){data, bytes, bytes};
    return bytes < MAX_BYTES;
}
