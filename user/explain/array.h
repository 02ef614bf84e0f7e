/* Arrays that grow, up to a cap. */
#pragma once

#include <stddef.h>

#define ARRAY_OF(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }

/* A new, zeroed last item; NULL if the array has `cap` items or memory is short. */
#define ARRAY_ADD(array, cap)                                                                      \
    ((__typeof__((array)->items))array_add(&(array)->items, &(array)->count,                       \
                                           sizeof(__typeof__(*(array)->items)), cap))

#define ARRAY_SORT(array, compare)                                                                 \
    array_sort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare)

#define ARRAY_EACH(item, array)                                                                    \
    for (__auto_type(item) = (array)->items; (item) && (item) < (array)->items + (array)->count;   \
         (item)++)

/* For comparison functions: -1, 0 or 1. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

void *array_add(void *items_pointer, size_t *count, size_t item_size, size_t cap);
void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *));
