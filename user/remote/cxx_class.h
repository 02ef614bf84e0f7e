/* The class of a C++ object in another process, by its run-time type information. */
#pragma once

#include "base/hash_table.h"
#include "remote/memory.h"

#define CXX_NAME_BYTES 96

struct cxx_class {
    uint64_t vtable;
    uint32_t kinds;        /* Bit i is set if it is the class names[i], or descends from it */
    uint32_t object_bytes; /* For cxx_class_object_bytes() to remember */
    UT_hash_handle hh;
};

/* The caller sets the first two, and zeroes the rest. */
struct cxx_classes {
    struct memory *memory;
    const char *const *names; /* Up to 32 mangled names, and then NULL */
    struct cxx_class *known;
};

/* NULL unless the object is of one of the named classes, by way of first bases. */
struct cxx_class *cxx_class_of(struct cxx_classes *classes, uint64_t object);

/* The mangled name of any object's own class; empty if it has none. Points into `out`. */
const char *cxx_class_name(struct memory *memory, uint64_t object, char out[CXX_NAME_BYTES]);

bool cxx_is(struct cxx_classes *classes, uint64_t object, unsigned int name_index);

/* What its virtual destructor tells operator delete, if that is `at_least` or more; else 0. */
uint32_t cxx_class_object_bytes(struct cxx_classes *classes, struct cxx_class *class,
                                uint32_t at_least);

void cxx_classes_release(struct cxx_classes *classes);
