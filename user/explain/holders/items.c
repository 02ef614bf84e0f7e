#include "explain/holders/items.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define MAX_PART_TYPES   3
#define SAMPLED_CHILDREN 32

struct item {
    uint64_t key, value;
};

struct items {
    ARRAY_OF(struct item);
};

struct item_name {
    struct python *python;
    char text[PYTHON_NAME_BYTES];
    const struct python_type *parts[MAX_PART_TYPES];
};

static void keep_item(void *context, const struct reference *reference)
{
    ARRAY_ADD(
        (struct items *)context, THOROUGH,
        (struct item){reference->kind == REFERENCE_KEY ? reference->label : 0, reference->target});
}

static void name_part(void *context, const struct reference *reference)
{
    struct item_name *name = context;
    const struct python_type *type = python_type_of(name->python, reference->target);

    for (size_t i = 0; type && i < MAX_PART_TYPES && name->parts[i] != type; i++) {
        if (name->parts[i])
            continue;
        name->parts[i] = type;
        text_append(name->text, sizeof(name->text), "%s%s", i ? ", " : " of ", type->name);
        return;
    }
}

/* "Tensor", "tuple of Tensor, int"; NULL if none could be read. */
static char *type_of_newest(struct python *python, const struct items *newest)
{
    struct item_name name = {.python = python};

    ARRAY_EACH(item, newest) {
        uint64_t value = python_is(python, item->value, PYTHON_LRU_ENTRY)
                             ? python_word(python, item->value + LRU_ENTRY_RESULT)
                             : item->value;
        const struct python_type *type = python_type_of(python, value);

        if (!type)
            continue;
        text_copy(name.text, sizeof(name.text), type->name);
        python_visit_items(python, value, type, OLDEST_ITEMS, SAMPLED_CHILDREN,
                           &(struct visitor){name_part, &name});
        return strdup(name.text);
    }
    return NULL;
}

/* What `count` items add, going by as many as `reads` allows of those given, from the last back. */
static struct size add_items(struct measure *measure, const struct item *items, size_t given,
                             uint64_t count, int64_t reads)
{
    struct size before = measure->tally.size, sum = {0};
    double measured = 0;

    measure->tally.reads_left = reads;
    while (given && measure->tally.reads_left > 0) {
        measured += measure_add(measure, items[--given].value);
        measure_add(measure, items[given].key);
    }
    measure->tally.is_estimate |= measured < (double)count;
    size_add(&sum, &measure->tally.size, (double)count / MAX(measured, 1));
    size_add(&sum, &before, -(double)count / MAX(measured, 1));
    return sum;
}

/* The oldest item bears what all of them share, and no old item's storage counts as gained. */
void items_measure(struct measure *measure, uint64_t container, const struct python_type *type,
                   uint64_t gained, struct grown *grown)
{
    struct python *python = &measure->look->python;
    int64_t reads = measure->tally.reads_left / 2;
    uint64_t length = (uint64_t)MAX(python_length(python, container, type), 1);
    bool is_ordered = type->kind != PYTHON_SET;
    uint64_t new_count = is_ordered ? MIN(MAX(gained, 1), MAX(length - 1, 1)) : MAX(length - 1, 1);
    uint64_t old_count = length - new_count;
    struct items oldest = {0}, newest = {0};

    python_visit_items(python, container, type, OLDEST_ITEMS, MIN(old_count, (uint64_t)reads),
                       &(struct visitor){keep_item, &oldest});
    python_visit_items(python, container, type, NEWEST_ITEMS,
                       MIN(is_ordered ? new_count : length, (uint64_t)reads),
                       &(struct visitor){keep_item, &newest});
    grown->holder.item_type = type_of_newest(python, &newest);
    address_set_add(&measure->tally.seen, container);

    size_t first = MIN(oldest.count, 1);
    struct size size = add_items(measure, oldest.items, first, first, reads), rate = {0};
    struct size old = add_items(measure, oldest.count > 1 ? oldest.items + 1 : NULL,
                                oldest.count - first, old_count - first, reads);
    struct size new =
        add_items(measure, newest.items, newest.count, is_ordered ? new_count : length, reads);

    new.of[SIZE_BYTES] += (double)new_count *measure_entry_bytes(type);
    new.of[SIZE_PYTHON] += (double)new_count *measure_entry_bytes(type);
    old.of[SIZE_BYTES] += (double)old_count * measure_entry_bytes(type);
    size_add(&size, &old, 1);
    size_add(&size, &new, 1);
    size_add(&rate, &new, grown->holder.items_per_second / (double)new_count);
    grown->holder.bytes_per_item = new.of[SIZE_PYTHON] / (double)new_count;
    measure_finish(measure, &size, isnan(grown->holder.items_per_second) ? NULL : &rate, grown);
    free(oldest.items);
    free(newest.items);
}
