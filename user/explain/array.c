#include "explain/array.h"

#include <stdlib.h>
#include <string.h>

void *array_add(void *items_pointer, size_t *count, size_t item_size, size_t cap)
{
    char *items;

    if (*count >= cap)
        return NULL;
    memcpy(&items, items_pointer, sizeof(items));
    /* The capacity is not stored: it is the count, rounded up to a power of two. */
    if ((*count & (*count - 1)) == 0) {
        items = reallocarray(items, *count ? 2 * *count : 1, item_size);
        if (!items)
            return NULL;
        memcpy(items_pointer, &items, sizeof(items));
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}

void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *))
{
    if (count)
        qsort(items, count, item_size, compare);
}
