#include "explain/holders/items.h"

#include <string.h>

#include "base/address_set.h"
#include "base/text.h"
#include "explain/python/references.h"

#define SAMPLED_ITEMS    16
#define SAMPLED_CHILDREN 32
#define MAX_DEPTH        6
#define MAX_OBJECTS      8192
#define MAX_OWNERS       8 /* An object with more references is shared, and would stay anyway */
#define MAX_OBJECT_BYTES (1ULL << 40)
#define MAX_PART_TYPES   3
#define POINTER_BYTES    8
#define ENTRY_BYTES      40 /* In a dict or a set, with its share of the empty ones */

struct item_walk {
    struct python *python;
    struct item_summary *summary;
    struct address_set seen;
    int depth;
    double bytes;
    size_t references;
    uint64_t newest;
    const struct python_type *parts[MAX_PART_TYPES];
};

static double bytes_per_reference(const struct python_type *type)
{
    return type->kind == PYTHON_DICT || type->kind == PYTHON_SET ? ENTRY_BYTES : POINTER_BYTES;
}

static double own_bytes(struct python *python, uint64_t object, const struct python_type *type)
{
    uint64_t length = python_word(python, object + OBJECT_SIZE);
    double bytes = (double)type->basic_bytes + (type->flags & PYTHON_HAS_GC ? GC_HEAD_BYTES : 0);

    if (type->kind == PYTHON_STRING || type->kind == PYTHON_BYTES)
        return bytes + (length < MAX_OBJECT_BYTES ? (double)length : 0);
    return bytes + (double)MAX(python_length(python, object, type), 0) * bytes_per_reference(type);
}

static void measure_reference(void *context, const struct reference *reference);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_DEPTH */
static void measure_object(struct item_walk *walk, uint64_t object)
{
    struct python *python = walk->python;
    const struct python_type *type = python_type_of(python, object);
    const struct visitor visitor = {measure_reference, walk};

    if (!type || type->kind == PYTHON_TYPE || type->kind == PYTHON_MODULE ||
        memory_u32(python->memory, object) > MAX_OWNERS || walk->seen.count >= MAX_OBJECTS ||
        !address_set_add(&walk->seen, object))
        return;
    walk->bytes += own_bytes(python, object, type);
    walk->summary->only_numbers &= type->kind == PYTHON_NUMBER;
    walk->summary->reach_extension |= type->is_extension;
    walk->summary->reach_array |= type->is_array;
    if (walk->depth == MAX_DEPTH)
        return;

    size_t siblings = walk->references;

    walk->depth++;
    python_visit_attributes(python, object, type, &visitor);

    double before = walk->bytes;

    walk->references = 0;
    python_visit_items(python, object, type, NEWEST_ITEMS, SAMPLED_CHILDREN, &visitor);
    if (walk->references == SAMPLED_CHILDREN)
        walk->bytes = before + (walk->bytes - before) / SAMPLED_CHILDREN *
                                   (double)MAX(python_length(python, object, type), 0);
    walk->references = siblings;
    walk->depth--;
}

static void measure_reference(void *context, const struct reference *reference)
{
    struct item_walk *walk = context;

    if (!walk->newest && python_type_of(walk->python, reference->target))
        walk->newest = reference->target;
    walk->references++;
    measure_object(walk, reference->target);
    if (reference->kind == REFERENCE_KEY)
        measure_object(walk, reference->label);
}

static void name_part(void *context, const struct reference *reference)
{
    struct item_walk *walk = context;
    const struct python_type *type = python_type_of(walk->python, reference->target);

    for (size_t i = 0; type && i < MAX_PART_TYPES && walk->parts[i] != type; i++) {
        if (walk->parts[i])
            continue;
        walk->parts[i] = type;
        text_append(walk->summary->type, sizeof(walk->summary->type), "%s%s", i ? ", " : " of ",
                    type->name);
        return;
    }
}

struct item_summary items_summarise(struct python *python, uint64_t container,
                                    const struct python_type *type)
{
    struct item_summary summary = {.only_numbers = true};
    struct item_walk walk = {.python = python, .summary = &summary};

    address_set_add(&walk.seen, container);
    python_visit_items(python, container, type, NEWEST_ITEMS, SAMPLED_ITEMS,
                       &(struct visitor){measure_reference, &walk});
    summary.bytes = bytes_per_reference(type) + walk.bytes / (double)MAX(walk.references, 1);

    const struct python_type *newest = python_type_of(python, walk.newest);

    if (newest) {
        text_copy(summary.type, sizeof(summary.type), newest->name);
        python_visit_items(python, walk.newest, newest, OLDEST_ITEMS, SAMPLED_CHILDREN,
                           &(struct visitor){name_part, &walk});
    }
    address_set_release(&walk.seen);
    return summary;
}
