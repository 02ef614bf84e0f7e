/* One block of glibc's malloc in another process, by its header. */
#pragma once

#include "base/macros.h"
#include "remote/memory.h"

/* A header is the chunk's size, with flags in its lowest bits. */
#define MALLOC_PREVIOUS_IN_USE 1ULL
#define MALLOC_IS_MMAPPED      2ULL
#define MALLOC_FLAGS           7ULL
#define MALLOC_MAX_CHUNK_BYTES (1024 * GIB) /* A word that says more is no header */

struct malloc_block {
    uint64_t address, bytes;
    uint64_t slack; /* Less than this many of its bytes were not asked for */
};

/* Whether it may point to what the process has allocated, perhaps since its regions were read. */
bool malloc_may_have(struct memory *memory, uint64_t address);

/* Zeroed unless a block that is in use seems to begin there. */
struct malloc_block malloc_block_at(struct memory *memory, uint64_t address);
