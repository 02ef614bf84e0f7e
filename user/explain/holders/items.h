/* What a container's items are, how much they keep alive, and how much the newest ones added. */
#pragma once

#include "explain/holders/look.h"

/* Sets the holder's sizes and item type. It must have its items_per_second already. */
void items_measure(struct look *look, uint64_t container, const struct python_type *type,
                   uint64_t gained, enum effort effort, struct grown *grown);
