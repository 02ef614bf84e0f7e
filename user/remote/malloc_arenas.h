/* How much memory lies free inside glibc's malloc in another process. */
#pragma once

#include "remote/memory.h"

/* Finds the main arena in libc's data, where it has no symbol. 0 if it is not there. */
uint64_t malloc_arenas_find(struct memory *memory, const struct regions *regions);

/*
 * The free chunks in the bins of all arenas, which malloc has not given back and cannot. NAN if
 * they are too many, or kept changing while they were read.
 */
double malloc_arenas_free_bytes(struct memory *memory, uint64_t main_arena);
