#include "base/array.h"

#include <string.h>

#include "base/macros.h"

bool array_reserve(void *items_pointer, size_t *capacity, size_t item_size, size_t wanted,
                   size_t cap)
{
    if (wanted > cap || wanted <= *capacity)
        return wanted <= cap;

    size_t larger = MIN(MAX(2 * *capacity, wanted), cap);
    void *items;

    memcpy(&items, items_pointer, sizeof(items));
    if (!(items = reallocarray(items, larger, item_size)))
        return false;
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = larger;
    return true;
}
