/* What a Python object or frame refers to, and what a programmer would call each reference. */
#pragma once

#include "explain/python/objects.h"

enum reference_kind {
    REFERENCE_ATTRIBUTE, /* `label` is a string object */
    REFERENCE_SLOT,      /* `label` is a C string */
    REFERENCE_INDEX,     /* `label` is the index */
    REFERENCE_KEY,       /* `label` is the key, which is 0 for the member of a set */
    REFERENCE_VARIABLE,  /* `label` is a string object, and `code` is where that name is used */
    REFERENCE_CLASS,
    REFERENCE_CACHE, /* The dict of an lru_cache, which goes by the function's name */
    REFERENCE_FIELD, /* Of a C struct, with no name in Python; `label` is its offset */
};

struct reference {
    uint64_t target; /* Not yet checked */
    enum reference_kind kind;
    uint64_t label;
    uint64_t code;
    uint64_t field; /* Where the pointer to the target is */
};

struct visitor {
    void (*visit)(void *context, const struct reference *reference);
    void *context;
};

enum item_end { OLDEST_ITEMS, NEWEST_ITEMS };

/* Up to `limit` items of a container. */
void python_visit_items(struct python *python, uint64_t object, const struct python_type *type,
                        enum item_end end, uint64_t limit, const struct visitor *visitor);

/* All other references: attributes, slots, a closure's variables. Never a function's globals. */
void python_visit_attributes(struct python *python, uint64_t object, const struct python_type *type,
                             const struct visitor *visitor);

/* The entries of a module's or a class's dict, as attributes. */
void python_visit_namespace(struct python *python, uint64_t dict, const struct visitor *visitor);

void python_visit_locals(struct python *python, uint64_t frame, const struct visitor *visitor);

/* What a reference's field points to now. */
uint64_t python_field(struct python *python, uint64_t field);

/* These give 0 where there is none. */
uint64_t python_frame_code(struct python *python, uint64_t frame);
uint64_t python_thread_frame(struct python *python, uint64_t thread);
uint64_t python_generator_frame(struct python *python, uint64_t generator);
