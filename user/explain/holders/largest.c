#include "explain/holders/largest.h"

#include <string.h>

#include "explain/holders/items.h"
#include "explain/holders/names.h"
#include "explain/python/buffer.h"

#define MAX_ROOTS   4096
#define MAX_LARGEST 8
#define MAX_DESCENT 4
#define MIN_BYTES   (1.0 * MIB)
#define MOST        0.8 /* An attribute with this share of an object's bytes is named instead */
#define MAX_PARTS   64

struct weighed {
    const struct path *path;
    double bytes;
};

/* With no name yet. The caller releases its holder. */
static struct grown measure_path(struct look *look, const struct path *path, enum effort effort)
{
    struct grown grown = {holder_unknown(), .own = path->own};
    struct reference steps[PATH_MAX_STEPS];
    size_t count = paths_follow(&look->python, &look->paths, path, steps);
    uint64_t object = count ? steps[count - 1].target : 0;
    const struct python_type *type = python_type_of(&look->python, object);
    int64_t length = python_length(&look->python, object, type);
    struct measure measure = measure_begin(look, effort);

    measure.follows_named = true;
    /* An attribute often refers back to its owner, and would then seem to hold all of that. */
    for (size_t i = 0; i + 1 < count; i++)
        address_set_add(&measure.tally.seen, steps[i].target);
    grown.holder.type = type ? strdup(type->name) : NULL;
    if (type && (python_has_buffer(type) || type->kind == PYTHON_TENSOR))
        grown.holder.holding = HOLDING_VALUE;
    if (length > 1) {
        grown.holder.items = (double)length;
        items_measure(&measure, object, type, (uint64_t)length / 2, &grown);
    } else {
        measure_add(&measure, object);
        measure_finish(&measure, &measure.tally.size, NULL, &grown);
    }
    /* Nearly every large object has some small one of an extension in it. */
    if (!grown.has_unsized_array || grown.has_searched_array) {
        free(grown.holder.unsized_type);
        grown.holder.unsized_type = NULL;
    }
    return grown;
}

static struct weighed weigh(struct look *look, const struct path *path, enum effort effort)
{
    struct grown grown = measure_path(look, path, effort);
    struct weighed weighed = {path, grown.holder.bytes};

    holder_release(&grown.holder);
    return weighed;
}

/* Nearly every object of a library leads to all the others, so only its plain data counts. */
static bool is_root(struct look *look, const struct path *path)
{
    struct reference steps[PATH_MAX_STEPS];

    if (path->parent >= 0 || path->is_alias ||
        (!path->own && path->last.kind != REFERENCE_VARIABLE))
        return false;

    /* A variable that each step sets has had several values since the path was found. */
    size_t count = paths_follow(&look->python, &look->paths, path, steps);
    const struct python_type *type =
        count ? python_type_of(&look->python, steps[count - 1].target) : NULL;

    return type && type->kind != PYTHON_TYPE &&
           (path->own || type->kind >= PYTHON_NDARRAY || type->kind == PYTHON_LIST);
}

/* Whether a DataLoader or a trainer is large says less than which of its attributes is. */
static const struct path *descend(struct look *look, struct weighed whole)
{
    for (int depth = 0; depth < MAX_DESCENT; depth++) {
        struct weighed most = {0};
        int parts = 0;

        ARRAY_EACH(path, &look->paths.list) {
            char label[PYTHON_NAME_BYTES];

            if (path->parent != whole.path - look->paths.list.items ||
                path->last.kind != REFERENCE_ATTRIBUTE ||
                !python_identifier(&look->python, path->last.label, label, sizeof(label)) ||
                *label == '_' || parts++ >= MAX_PARTS)
                continue;

            struct weighed part = weigh(look, path, 8 * QUICK);

            most = part.bytes > most.bytes ? part : most;
        }
        if (!most.path || most.bytes < MOST * whole.bytes)
            break;
        whole.path = most.path;
    }
    return whole.path;
}

DEFINE_ORDER(compare_bytes, struct weighed, ORDER(b->bytes, a->bytes))

void largest_describe(struct look *look, struct grown_list *list)
{
    ARRAY_OF(struct weighed) roots = {0};

    ARRAY_EACH(path, &look->paths.list)
        if (is_root(look, path))
            ARRAY_ADD(&roots, MAX_ROOTS, (struct weighed){path, 0});
    ARRAY_EACH(root, &roots)
        *root = weigh(look, root->path, 8 * QUICK);
    ARRAY_SORT(&roots, compare_bytes);
    for (size_t i = 0; i < MIN(roots.count, MAX_LARGEST) && roots.items[i].bytes >= MIN_BYTES;
         i++) {
        const struct path *path = descend(look, roots.items[i]);
        struct grown grown = measure_path(look, path, THOROUGH);

        grown.authored = names_give(&look->python, &look->paths, path, true, &grown.holder);
        if (!ARRAY_ADD(list, MAX_GROWN, grown))
            holder_release(&grown.holder);
    }
    free(roots.items);
}
