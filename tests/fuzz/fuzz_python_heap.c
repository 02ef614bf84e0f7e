/*
 * Everything that reads CPython's objects, on a heap that the input describes. Random bytes would
 * never pass for a type, so the heap starts with valid types and with objects that have them, and
 * each four bytes of input write one word: a pointer to an object or a type, or a number.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "explain/holders/heap.h"
#include "explain/python/code.h"

#define TYPES        0x1000
#define TYPE_BYTES   0x400
#define NAME_OFFSET  0x3d0
#define OBJECTS      0x6000
#define OBJECT_BYTES 0x100
#define OBJECT_COUNT 64
#define HEAP_BYTES   (OBJECTS + OBJECT_COUNT * OBJECT_BYTES)

static const char *const type_names[] = {"type",    "dict",
                                         "list",    "tuple",
                                         "str",     "bytes",
                                         "code",    "set",
                                         "module",  "function",
                                         "cell",    "generator",
                                         "Trainer", "collections.deque",
                                         "float",   "functools._lru_cache_wrapper"};

static uint64_t words[HEAP_BYTES / 8];

static uint64_t type_at(size_t index)
{
    return TYPES + index % ARRAY_SIZE(type_names) * TYPE_BYTES;
}

static uint64_t object_at(size_t index)
{
    return OBJECTS + index % OBJECT_COUNT * OBJECT_BYTES;
}

static void lay_out_heap(void)
{
    memset(words, 0, sizeof(words));
    for (size_t i = 0; i < ARRAY_SIZE(type_names); i++) {
        uint64_t *type = &words[type_at(i) / 8];

        type[0] = 1;
        type[OBJECT_TYPE / 8] = type_at(0);
        type[TYPE_NAME / 8] = type_at(i) + NAME_OFFSET;
        type[TYPE_BASIC_SIZE / 8] = 64;
        type[TYPE_FLAGS / 8] = i ? 0 : 1ULL << 31;
        if (strcmp(type_names[i], "Trainer") == 0)
            type[TYPE_FLAGS / 8] = PYTHON_HEAP_TYPE | PYTHON_MANAGED_DICT | PYTHON_INLINE_VALUES;
        memcpy(&type[NAME_OFFSET / 8], type_names[i], strlen(type_names[i]) + 1);
    }
    for (size_t i = 0; i < OBJECT_COUNT; i++) {
        uint64_t *object = &words[object_at(i) / 8];

        /* Each field starts as a pointer to some other object, so that there is far to wander. */
        for (size_t field = 3; field < OBJECT_BYTES / 8; field++)
            object[field] = object_at(7 * i + field);
        object[0] = 1;
        object[OBJECT_TYPE / 8] = type_at(i);
        object[OBJECT_SIZE / 8] = 2;
        /* The next object's links in the collector's list. */
        object[OBJECT_BYTES / 8 - 2] = object_at(i + 2) - GC_HEAD_BYTES;
        object[OBJECT_BYTES / 8 - 1] = object_at(i) - GC_HEAD_BYTES;
    }
}

static void apply_edit(const uint8_t edit[4])
{
    const uint64_t values[] = {object_at(edit[3]), type_at(edit[3]), edit[3],
                               (uint64_t)edit[3] << (edit[2] / 4 % 64)};

    words[(TYPES / 8 + (size_t)(edit[0] << 8 | edit[1])) % ARRAY_SIZE(words)] = values[edit[2] % 4];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int fd = -1;
    struct regions regions = {0};
    struct python_place place;

    if (!size)
        return 0;
    if (fd < 0)
        fd = memfd_create("heap", 0);
    lay_out_heap();
    for (size_t at = 1; at + 4 <= size; at += 4)
        apply_edit(data + at);

    int minor = PYTHON_OLDEST_MINOR + data[0] % (PYTHON_NEWEST_MINOR - PYTHON_OLDEST_MINOR + 1);
    struct python python = {
        .runtime = {python_layout_of(minor), object_at(0) + 24, object_at(0) + 8 * 17,
                    object_at(1)},
        .memory = memory_new(fd, &regions, HEAP_BYTES),
    };
    struct heap *heap = heap_new(&python.runtime, NULL);

    for (int look = 0; look < HEAP_LOOKS; look++) {
        if (pwrite(fd, words, sizeof(words), 0) != sizeof(words))
            abort();
        heap_look(heap, python.memory, look);
        for (size_t i = 0; i < OBJECT_COUNT; i++)
            words[(object_at(i) + OBJECT_SIZE) / 8]++;
    }
    for (size_t i = 0; i < OBJECT_COUNT; i++)
        python_code_place(&python, object_at(i), words[object_at(i) / 8 + 3], &place);
    heap_free(heap);
    python_forget(&python);
    memory_free(python.memory);
    return 0;
}
