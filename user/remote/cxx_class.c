#include "remote/cxx_class.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define MAX_CLASSES      8192
#define MAX_BASES        8
#define MAX_OBJECT_BYTES 8192
#define DESTRUCTOR_BYTES 1024

/* The Itanium C++ ABI's, which every compiler on Linux follows. */
enum { INFO_NAME = 8, SINGLE_BASE = 16, FIRST_OF_BASES = 24, DELETING_DESTRUCTOR = 8 };

static const char *name_of(struct memory *memory, uint64_t info, char out[CXX_NAME_BYTES])
{
    memory_text(memory, memory_word(memory, info + INFO_NAME), out, CXX_NAME_BYTES);
    return out + (*out == '*');
}

static uint64_t info_of(struct memory *memory, uint64_t vtable)
{
    return memory_word(memory, vtable - 16) ? 0 : memory_word(memory, vtable - 8);
}

const char *cxx_class_name(struct memory *memory, uint64_t object, char out[CXX_NAME_BYTES])
{
    return name_of(memory, info_of(memory, memory_word(memory, object)), out);
}

/* A type_info is an object too, and its own class says where it keeps its bases. */
static uint64_t first_base(struct memory *memory, uint64_t info)
{
    char name[CXX_NAME_BYTES];
    const char *form = cxx_class_name(memory, info, name);

    if (strcmp(form, "N10__cxxabiv120__si_class_type_infoE") == 0)
        return memory_word(memory, info + SINGLE_BASE);
    if (strcmp(form, "N10__cxxabiv121__vmi_class_type_infoE") == 0)
        return memory_word(memory, info + FIRST_OF_BASES);
    return 0;
}

static uint32_t kinds_of(struct cxx_classes *classes, uint64_t vtable)
{
    uint64_t info = info_of(classes->memory, vtable);
    char text[CXX_NAME_BYTES];
    uint32_t kinds = 0;

    for (int i = 0; i < MAX_BASES && info; i++, info = first_base(classes->memory, info)) {
        const char *name = name_of(classes->memory, info, text);

        for (unsigned int kind = 0; classes->names[kind]; kind++)
            kinds |= (uint32_t)(strcmp(name, classes->names[kind]) == 0) << kind;
    }
    return kinds;
}

struct cxx_class *cxx_class_of(struct cxx_classes *classes, uint64_t object)
{
    uint64_t vtable = object % 8 ? 0 : memory_word(classes->memory, object);
    struct cxx_class *class;

    HASH_FIND(hh, classes->known, &vtable, sizeof(vtable), class);
    if (class)
        return class->kinds ? class : NULL;

    const struct region *region = memory_region(classes->memory, vtable);

    if (vtable % 8 || !region || !region->inode || HASH_COUNT(classes->known) >= MAX_CLASSES ||
        !(class = calloc(1, sizeof(*class))))
        return NULL;
    class->vtable = vtable;
    class->kinds = kinds_of(classes, vtable);
    HASH_ADD(hh, classes->known, vtable, sizeof(vtable), class);
    return class->kinds ? class : NULL;
}

bool cxx_is(struct cxx_classes *classes, uint64_t object, unsigned int name_index)
{
    const struct cxx_class *class = cxx_class_of(classes, object);

    return class && class->kinds >> name_index & 1;
}

/* The constant that the instruction at `code` puts in a call's second argument, or 0. */
static uint32_t second_argument(struct memory *memory, uint64_t code)
{
    uint32_t instruction = memory_u32(memory, code);

#if defined(__x86_64__)
    return (instruction & 0xff) == 0xbe ? memory_u32(memory, code + 1) : 0; /* mov $n,%esi */
#else
    bool is_move = code % 4 == 0 && (instruction & 0x7fe0001f) == 0x52800001; /* mov x1,#n */

    return is_move ? instruction >> 5 & 0xffff : 0;
#endif
}

uint32_t cxx_class_object_bytes(struct cxx_classes *classes, struct cxx_class *class,
                                uint32_t at_least)
{
    uint64_t code =
        class->object_bytes ? 0 : memory_word(classes->memory, class->vtable + DELETING_DESTRUCTOR);

    for (uint64_t at = 0; at < DESTRUCTOR_BYTES && !class->object_bytes; at++) {
        uint32_t bytes = second_argument(classes->memory, code + at);

        if (bytes >= at_least && bytes <= MAX_OBJECT_BYTES && bytes % 8 == 0)
            class->object_bytes = bytes;
    }
    class->object_bytes = class->object_bytes ?: UINT32_MAX;
    return class->object_bytes == UINT32_MAX ? 0 : class->object_bytes;
}

void cxx_classes_release(struct cxx_classes *classes)
{
    HASH_FREE_ALL(classes->known, free);
}
