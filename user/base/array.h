/* Arrays that grow, each up to a cap. Zeroed is empty, and the owner frees `items`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_OF(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `wanted` items in all. False if that is over `cap`, or memory is short. */
#define ARRAY_RESERVE(array, wanted, cap)                                                          \
    array_reserve(&(array)->items, &(array)->capacity, sizeof(__typeof__(*(array)->items)),        \
                  wanted, cap)

/* Appends the value that follows `cap`. Returns the new item, or NULL if there is no room. */
#define ARRAY_ADD(array, cap, ...)                                                                 \
    ({                                                                                             \
        __typeof__((array)->items) added_ = NULL;                                                  \
        if (ARRAY_RESERVE(array, (array)->count + 1, cap))                                         \
            *(added_ = &(array)->items[(array)->count++]) = (__VA_ARGS__);                         \
        added_;                                                                                    \
    })

/* The same, but at the cap the oldest item goes, and is counted in `*dropped`. */
#define ARRAY_ADD_SLIDING(array, cap, dropped, ...)                                                \
    ({                                                                                             \
        if ((array)->items && (array)->count == (cap)) {                                           \
            memmove((array)->items, (array)->items + 1,                                            \
                    --(array)->count * sizeof(*(array)->items));                                   \
            ++*(dropped);                                                                          \
        }                                                                                          \
        ARRAY_ADD(array, cap, __VA_ARGS__);                                                        \
    })

#define ARRAY_EACH(item, array)                                                                    \
    for (__auto_type(item) = (array)->items; (item) && (item) < (array)->items + (array)->count;   \
         (item)++)

/* In sorted items: the index of the first for which `condition` holds, or else `count`. */
#define FIRST_WHERE(item, items, count, condition)                                                 \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t middle_ = (low_ + high_) / 2;                                                   \
            __auto_type(item) = &(items)[middle_];                                                 \
            if (condition)                                                                         \
                high_ = middle_;                                                                   \
            else                                                                                   \
                low_ = middle_ + 1;                                                                \
        }                                                                                          \
        low_;                                                                                      \
    })

#define ARRAY_SORT(array, compare)                                                                 \
    ((array)->count                                                                                \
         ? qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare)     \
         : (void)0)

/* -1, 0 or 1, as a comparison function returns. */
#define ORDER(x, y) (((x) > (y)) - ((x) < (y)))

/* Defines a function for qsort(): `order` compares the items that `a` and `b` point to. */
#define DEFINE_ORDER(name, type, order)                                                            \
    static int name(const void *left, const void *right)                                           \
    {                                                                                              \
        const type *a = left, *b = right;                                                          \
        return order;                                                                              \
    }

bool array_reserve(void *items_pointer, size_t *capacity, size_t item_size, size_t wanted,
                   size_t cap);
