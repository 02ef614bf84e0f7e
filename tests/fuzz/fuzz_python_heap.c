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
#include "explain/python/cells.h"
#include "explain/python/code.h"
#include "explain/python/role.h"

#define TYPES        0x1000
#define TYPE_BYTES   0x400
#define NAME_OFFSET  0x3d0
#define KEYS         0x8000
#define GC           0x8700
#define MODULES      0x8800
#define THREADS      0x8808
#define THREAD       0x8900
#define FRAME        0x8a00
#define OBJECTS      0x9000
#define OBJECT_BYTES 0x100
#define OBJECT_COUNT 64
#define HEAP_BYTES   (OBJECTS + OBJECT_COUNT * OBJECT_BYTES)

static const char *const type_names[] = {"type",
                                         "dict",
                                         "list",
                                         "tuple",
                                         "str",
                                         "bytes",
                                         "code",
                                         "set",
                                         "module",
                                         "function",
                                         "cell",
                                         "generator",
                                         "Trainer",
                                         "collections.deque",
                                         "float",
                                         "functools._lru_cache_wrapper",
                                         "functools._lru_list_elem",
                                         "int",
                                         "frame",
                                         "traceback",
                                         "memoryview",
                                         "bytearray",
                                         "array.array",
                                         "numpy.ndarray",
                                         "torch._C.TensorBase",
                                         "torch._C.StorageBase"};

enum { DICT = 1, LIST, TUPLE, STRING, BYTES, CODE, SET, MODULE, CLASS = 12 };

static uint64_t words[HEAP_BYTES / 8];

static uint64_t type_at(size_t index)
{
    return TYPES + index % ARRAY_SIZE(type_names) * TYPE_BYTES;
}

static uint64_t object_at(size_t index)
{
    return OBJECTS + index % OBJECT_COUNT * OBJECT_BYTES;
}

static uint64_t *at(uint64_t address)
{
    return &words[address / 8];
}

static void lay_out_types(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(type_names); i++) {
        uint64_t type = type_at(i);

        *at(type) = 1;
        *at(type + OBJECT_TYPE) = type_at(0);
        *at(type + TYPE_NAME) = type + NAME_OFFSET;
        *at(type + TYPE_BASIC_SIZE) = 64;
        *at(type + TYPE_FLAGS) = i == CLASS ? PYTHON_HEAP_TYPE | PYTHON_MANAGED_DICT : 1ULL << 31;
        memcpy(at(type + NAME_OFFSET), type_names[i], strlen(type_names[i]) + 1);
    }
}

/* One table, for every dict, with an entry for each object. */
static void lay_out_keys(int minor)
{
    uint64_t entry = KEYS + (minor < 11 ? 40 : 32) + OBJECT_COUNT;

    *at(KEYS + 8) = minor < 11 ? OBJECT_COUNT : 0x606;
    *at(KEYS + (minor < 11 ? 32 : 24)) = OBJECT_COUNT;
    for (size_t i = 0; i < OBJECT_COUNT; i++, entry += 24) {
        *at(entry + 8) = object_at(STRING);
        *at(entry + 16) = object_at(i);
    }
}

static void lay_out_object(size_t index, const struct python_layout *layout)
{
    uint64_t object = object_at(index), kind = index % ARRAY_SIZE(type_names);

    /* Each field starts as a pointer to some other object, so that there is far to wander. */
    for (size_t field = 3; field < OBJECT_BYTES / 8 - 2; field++)
        *at(object + 8 * field) = object_at(7 * index + field);
    *at(object) = 1;
    *at(object + OBJECT_TYPE) = type_at(kind);
    *at(object + OBJECT_SIZE) = kind == MODULE ? object_at(index - MODULE + DICT) : 2;
    *at(object - 16) =
        index + 1 < OBJECT_COUNT ? object + OBJECT_BYTES - 16 : GC + layout->gc_generations;
    *at(object - 8) = index ? object - OBJECT_BYTES - 16 : GC + layout->gc_generations;
    if (kind == DICT) {
        *at(object + DICT_KEYS) = KEYS;
        *at(object + DICT_VALUES) = 0;
    } else if (kind == SET) {
        /* With a pointer for its size, each run would spend its time on empty slots. */
        *at(object + SET_MASK) = 7;
    } else if (kind == STRING) {
        *at(object + STRING_STATE) = 0x65; /* Interned, compact ASCII */
        *at(object + layout->ascii_data) = 'a' + index % 26;
    } else if (kind == CODE) {
        *at(object + layout->code_name) = object_at(STRING);
        *at(object + layout->code_file) = object_at(STRING + ARRAY_SIZE(type_names));
        *at(object + layout->code_lines) = object_at(BYTES);
        *at(object + layout->code_variables) = object_at(TUPLE);
    }
}

static void lay_out_heap(const struct python_layout *layout)
{
    memset(words, 0, sizeof(words));
    lay_out_types();
    lay_out_keys(layout->minor);
    for (size_t i = 0; i < OBJECT_COUNT; i++)
        lay_out_object(i, layout);
    *at(GC + layout->gc_generations) = object_at(0) - layout->gc_head_bytes;
    *at(MODULES) = object_at(DICT);
    *at(THREADS) = THREAD;
    *at(THREAD + layout->thread_frame) = FRAME;
    *at(FRAME + layout->frame_code) = object_at(CODE);
    *at(FRAME + layout->frame_locals) = object_at(LIST);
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

    int minor = PYTHON_OLDEST_MINOR + data[0] % (PYTHON_NEWEST_MINOR - PYTHON_OLDEST_MINOR + 1);

    lay_out_heap(python_layout_of(minor));
    for (size_t i = 1; i + 4 <= size; i += 4)
        apply_edit(data + i);

    struct python python = {
        .runtime = {python_layout_of(minor), THREADS, MODULES, GC},
        .memory = memory_new(fd, &regions, HEAP_BYTES),
    };
    struct heap *heap = heap_new(&python.runtime, NULL);

    for (int look = 0; look < HEAP_LOOKS; look++) {
        if (pwrite(fd, words, sizeof(words), 0) != sizeof(words))
            abort();
        heap_look(heap, python.memory);
        for (size_t i = 0; i < OBJECT_COUNT; i++)
            *at(object_at(i) + OBJECT_SIZE) += i % ARRAY_SIZE(type_names) != MODULE;
    }
    for (size_t i = 0; i < OBJECT_COUNT; i++)
        python_code_place(&python, object_at(i), words[object_at(i) / 8 + 3], &place);
    free(python_role(&python));
    free(python_cell_line(&python, "<ipython-input-1>",
                          python_cell_number(&python, "<ipython-input-1>")));
    heap_free(heap);
    python_forget(&python);
    memory_free(python.memory);
    return 0;
}
