#include "explain/capture/chunk.h"

#include "remote/malloc_block.h"

#define SLACK_BYTES  64 /* That malloc may add, rather than leave a tiny rest */
#define MAX_ATTEMPTS 3

/* 0 if it cannot be read. */
static uint64_t word_at(const struct memory *memory, uint64_t address)
{
    uint64_t word;

    return memory_read_now(memory, address, &word, sizeof(word)) ? word : 0;
}

/* A block that was merged with free ones on both sides keeps its header, and so does the next. */
static bool was_merged_backwards(const struct memory *memory, uint64_t header_address)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (word_at(memory, header_address) & MALLOC_PREVIOUS_IN_USE)
            return false;

        uint64_t previous_bytes = word_at(memory, header_address - 8);

        if (previous_bytes % 16 == 0 &&
            (word_at(memory, header_address - previous_bytes) & ~MALLOC_FLAGS) == previous_bytes)
            return false;
    }
    return true;
}

bool chunk_is_in_heap(const struct memory *memory, uint64_t address, uint64_t bytes)
{
    uint64_t header = word_at(memory, address - 8), size = header & ~MALLOC_FLAGS;

    return !(header & MALLOC_IS_MMAPPED) && size >= bytes && size <= bytes + SLACK_BYTES &&
           word_at(memory, address - 8 + size) & MALLOC_PREVIOUS_IN_USE &&
           (header & MALLOC_PREVIOUS_IN_USE || !was_merged_backwards(memory, address - 8));
}
