/* What a container's items are, how much they keep alive, and how much the newest ones added. */
#pragma once

#include "explain/holders/measure.h"

/* Finishes the measure, and sets the item type too. The rate goes by items_per_second, if known. */
void items_measure(struct measure *measure, uint64_t container, const struct python_type *type,
                   uint64_t gained, struct grown *grown);
