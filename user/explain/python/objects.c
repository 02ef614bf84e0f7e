#include "explain/python/objects.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_TYPES       30000
#define MAX_BASES       32
#define MAX_MEMBERS     64
#define MAX_BASIC_BYTES (1 << 20)
#define MAX_LENGTH      (1LL << 36)
#define MAX_REFERENCES  (1 << 20)
#define COUNT_BITS      ((1ULL << 48) - 1)
#define IS_METATYPE     (1ULL << 31)

struct member_definition {
    uint64_t name;
    int32_t type;
    int64_t offset;
    uint64_t flags, doc;
};

enum { MEMBER_OBJECT = 6, MEMBER_OBJECT_OR_ERROR = 16 };

void python_forget(struct python *python)
{
    HASH_FREE_ALL(python->types, free);
    if (python->memory)
        memory_forget(python->memory);
}

static enum python_kind kind_by_name(const char *name)
{
    static const struct {
        const char *name;
        enum python_kind kind;
    } kinds[] = {
        {"int", PYTHON_NUMBER},
        {"float", PYTHON_NUMBER},
        {"complex", PYTHON_NUMBER},
        {"NoneType", PYTHON_NUMBER},
        {"numpy.number", PYTHON_NUMBER},
        {"str", PYTHON_STRING},
        {"bytes", PYTHON_BYTES},
        {"bytearray", PYTHON_BYTEARRAY},
        {"array.array", PYTHON_ARRAY},
        {"code", PYTHON_CODE},
        {"list", PYTHON_LIST},
        {"dict", PYTHON_DICT},
        {"set", PYTHON_SET},
        {"frozenset", PYTHON_SET},
        {"collections.deque", PYTHON_DEQUE},
        {"tuple", PYTHON_TUPLE},
        {"type", PYTHON_TYPE},
        {"module", PYTHON_MODULE},
        {"function", PYTHON_FUNCTION},
        {"cell", PYTHON_CELL},
        {"generator", PYTHON_GENERATOR},
        {"coroutine", PYTHON_GENERATOR},
        {"async_generator", PYTHON_GENERATOR},
        {"functools._lru_cache_wrapper", PYTHON_LRU_CACHE},
        {"functools._lru_list_elem", PYTHON_LRU_ENTRY},
        {"frame", PYTHON_FRAME},
        {"memoryview", PYTHON_MEMORYVIEW},
        {"numpy.ndarray", PYTHON_NDARRAY},
        {"torch._C._TensorBase", PYTHON_TENSOR},
        {"torch._C.TensorBase", PYTHON_TENSOR},
        {"torch._C.StorageBase", PYTHON_STORAGE},
    };
    static const char *const opaque[] = {"BaseException",
                                         "traceback",
                                         "itertools.*",
                                         "_io.BytesIO",
                                         "_queue.SimpleQueue",
                                         "pandas._libs.internals.*",
                                         NULL};

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    return text_matches_any(name, opaque) ? PYTHON_OPAQUE : PYTHON_OTHER;
}

/* Types written in C have their module in their name, unless they are built in. */
static bool names_extension(const char *name)
{
    static const char *const harmless[] = {
        "torch.device", "torch.dtype", "torch.layout", "numpy.dtype",  "numpy.random.",
        "re.",          "_io.",        "_random.",     "_abc.",        "_contextvars.",
        "decimal.",     "zoneinfo.",   "weakref.",     "collections.", "datetime.",
        "functools.",   "types.",      "typing.",      "_thread.",     "time."};

    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
        if (text_starts_with(name, harmless[i]))
            return false;
    return strchr(name, '.') || !strcmp(name, "ImagingCore") || !strcmp(name, "pybind11_object");
}

/* Paddle's and OneFlow's tensors have no module in their name, but a destructor in a library. */
static bool has_foreign_destructor(struct python *python, uint64_t type)
{
    uint64_t root = type;

    for (int i = 0; i < MAX_BASES && python_word(python, root + TYPE_BASE); i++)
        root = python_word(python, root + TYPE_BASE);

    const struct region *own =
        memory_region(python->memory, python_word(python, type + TYPE_DESTRUCTOR));
    const struct region *pythons =
        memory_region(python->memory, python_word(python, root + TYPE_DESTRUCTOR));

    return own && pythons && own->inode != pythons->inode;
}

static void read_slots(struct python *python, struct python_type *type, uint64_t base)
{
    uint64_t members = python_word(python, base + TYPE_MEMBERS);
    struct member_definition member;

    for (size_t i = 0; i < MAX_MEMBERS && type->slot_count < PYTHON_MAX_SLOTS; i++) {
        if (!memory_read(python->memory, members + i * sizeof(member), &member, sizeof(member)) ||
            !member.name)
            return;
        if ((member.type != MEMBER_OBJECT && member.type != MEMBER_OBJECT_OR_ERROR) ||
            member.offset <= 0 || member.offset >= (int64_t)type->basic_bytes ||
            member.offset == type->dict_offset)
            continue;
        type->slots[type->slot_count].name = member.name;
        type->slots[type->slot_count++].offset = (uint32_t)member.offset;
    }
}

static void read_bases(struct python *python, struct python_type *type)
{
    uint64_t base = type->address;
    char name[PYTHON_NAME_BYTES];

    for (int i = 0; i < MAX_BASES && base; i++, base = python_word(python, base + TYPE_BASE)) {
        memory_text(python->memory, python_word(python, base + TYPE_NAME), name, sizeof(name));
        read_slots(python, type, base);
        type->is_array |= strstr(name, "Tensor") || strcasestr(name, "array");
        type->is_parameter |= strcmp(name, "Parameter") == 0;
        type->is_extension |=
            names_extension(name) || (type->is_array && has_foreign_destructor(python, base));
        /* A class of the user's may be called "list" too. */
        if (!type->kind &&
            (strchr(name, '.') || !(python_word(python, base + TYPE_FLAGS) & PYTHON_HEAP_TYPE))) {
            type->kind = kind_by_name(name);
            type->base_bytes = python_word(python, base + TYPE_BASIC_SIZE);
        }
    }
    type->is_extension &= type->kind == PYTHON_OTHER;
    type->is_array &= type->is_extension;
    type->is_parameter &= type->kind == PYTHON_TENSOR;
}

static struct python_type *read_type(struct python *python, uint64_t address)
{
    struct python_type read = {
        .address = address,
        .flags = python_word(python, address + TYPE_FLAGS),
        .basic_bytes = python_word(python, address + TYPE_BASIC_SIZE),
        .item_bytes = python_word(python, address + TYPE_ITEM_SIZE),
        .dict_offset = (int64_t)python_word(python, address + TYPE_DICT_OFFSET),
    };
    uint64_t metatype = python_word(python, address + OBJECT_TYPE);

    if (!(python_word(python, metatype + TYPE_FLAGS) & IS_METATYPE) || read.basic_bytes < 16 ||
        read.basic_bytes > MAX_BASIC_BYTES || read.item_bytes > MAX_BASIC_BYTES ||
        HASH_COUNT(python->types) >= MAX_TYPES ||
        !memory_text(python->memory, python_word(python, address + TYPE_NAME), read.name,
                     sizeof(read.name)))
        return NULL;
    read_bases(python, &read);

    struct python_type *type = malloc(sizeof(*type));

    if (!type)
        return NULL;
    *type = read;
    HASH_ADD(hh, python->types, address, sizeof(address), type);
    return type;
}

struct python_type *python_type_of(struct python *python, uint64_t object)
{
    struct python_type *type;
    uint64_t head[2]; /* The reference count, which later versions keep in 32 bits, and the type */

    if (object % 8 || !memory_read(python->memory, object, head, sizeof(head)) ||
        !(uint32_t)head[0] || head[1] % 8)
        return NULL;
    HASH_FIND(hh, python->types, &head[1], sizeof(head[1]), type);
    return type ? type : read_type(python, head[1]);
}

bool python_is(struct python *python, uint64_t object, enum python_kind kind)
{
    const struct python_type *type = python_type_of(python, object);

    return type && type->kind == kind;
}

int64_t python_length(struct python *python, uint64_t object, const struct python_type *type)
{
    if (!type || type->kind < PYTHON_LIST || type->kind > PYTHON_TUPLE)
        return -1;
    /*
     * A pool that was given to smaller objects can keep a type, between what are now pointers.
     * Only a tuple may be immortal, which is a high count too.
     */
    if (type->kind != PYTHON_TUPLE && (python_word(python, object) & COUNT_BITS) > MAX_REFERENCES)
        return -1;

    uint64_t length =
        python_word(python, object + (type->kind == PYTHON_SET ? SET_USED : OBJECT_SIZE));

    return length < MAX_LENGTH ? (int64_t)length : -1;
}

uint64_t python_tuple_item(struct python *python, uint64_t tuple, int64_t index)
{
    const struct python_type *type = python_type_of(python, tuple);

    if (!type || type->kind != PYTHON_TUPLE || index < 0 ||
        index >= python_length(python, tuple, type))
        return 0;
    return python_word(python, tuple + python->runtime.layout->tuple_items + 8 * (uint64_t)index);
}

static size_t put_utf8(char *out, uint32_t code)
{
    static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};

    /* Python keeps a file name's undecodable bytes as lone surrogates. */
    if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
        *out = (char)code;
        return 1;
    }

    size_t length = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(lead[length] | code);
    return length;
}

bool python_string(struct python *python, uint64_t object, char *out, size_t size)
{
    const struct python_layout *layout = python->runtime.layout;
    uint32_t state = memory_u32(python->memory, object + STRING_STATE);
    uint64_t length = python_word(python, object + OBJECT_SIZE);
    uint64_t data = object + (state & 0x40 ? layout->ascii_data : layout->compact_data);
    size_t width = state >> 2 & 7, used = 0;
    bool is_compact = state & 0x20;

    *out = '\0';
    if (!python_is(python, object, PYTHON_STRING) || !is_compact || width > 4)
        return false;
    for (uint64_t i = 0; i < length && used + 4 < size; i++) {
        uint32_t code = 0;

        if (!memory_read(python->memory, data + i * width, &code, width) || !code)
            break;
        used += put_utf8(out + used, code);
    }
    out[used] = '\0';
    return used > 0;
}

bool python_identifier(struct python *python, uint64_t object, char *out, size_t size)
{
    bool is_interned = memory_u32(python->memory, object + STRING_STATE) & 3;
    bool valid =
        is_interned && python_string(python, object, out, size) && !isdigit((unsigned char)*out);

    for (const char *at = out; valid && *at; at++)
        valid = isalnum((unsigned char)*at) || *at == '_' || (unsigned char)*at >= 0x80;
    if (!valid)
        *out = '\0';
    return valid;
}

int64_t python_small_int(struct python *python, uint64_t object)
{
    const struct python_type *type = python_type_of(python, object);
    uint64_t size = python_word(python, object + OBJECT_SIZE);
    /* From 3.12 the count of digits has three flags below it, one of which means "negative". */
    uint64_t digits = python->runtime.layout->minor < 12 ? size : size & 2 ? 2 : size >> 3;

    if (!type || strcmp(type->name, "int") != 0 || digits > 1)
        return -1;
    return digits ? memory_u32(python->memory, object + INT_DIGITS) : 0;
}
