#include "remote/malloc_arenas.h"

#include <math.h>

#include "base/text.h"
#include "remote/malloc_block.h"

#define MAX_DATA_BYTES (64 * KIB)
#define MAX_ARENAS     2048
#define MAX_CHUNKS     400000 /* An empty bin counts as one */
#define MAX_ATTEMPTS   3
#define BIN_COUNT      127

/*
 * What lies before an arena's `top` differs between releases, so an arena is known by that field's
 * address. Each bin poses as a chunk, of which only the two links are real; the first is at `top`.
 */
enum { TOP_TO_NEXT = 2064, MAX_START_TO_TOP = 96, BIN_BYTES = 16 };
enum { CHUNK_SIZE = 8, CHUNK_FORWARD = 16, CHUNK_BACK = 24 };

/* From an arena's start to its `top`, by where the ring of arenas comes back to. Or -1. */
static int64_t start_to_top(struct memory *memory, uint64_t top)
{
    uint64_t last_bin = top + BIN_BYTES * (BIN_COUNT - 1);

    /* The last bin is never used, and an empty bin links to itself. */
    if (memory_word(memory, last_bin + CHUNK_FORWARD) != last_bin ||
        memory_word(memory, last_bin + CHUNK_BACK) != last_bin)
        return -1;
    for (uint64_t offset = 0; offset <= MAX_START_TO_TOP; offset += 8) {
        uint64_t arena = top - offset;

        for (int i = 0; i < MAX_ARENAS && arena; i++) {
            arena = memory_word(memory, arena + offset + TOP_TO_NEXT);
            if (arena == top - offset)
                return (int64_t)offset;
        }
    }
    return -1;
}

uint64_t malloc_arenas_find(struct memory *memory, const struct regions *regions)
{
    static const char *const names[] = {"libc.so*", "libc-2.*", NULL};

    ARRAY_EACH(region, &regions->list) {
        if (!region->writable || !text_matches_any(text_base_name(region->path), names))
            continue;
        for (uint64_t at = 0; at < MIN(region->end - region->start, MAX_DATA_BYTES); at += 8)
            if (start_to_top(memory, region->start + at) >= 0)
                return region->start + at;
    }
    return 0;
}

/* NAN if a chunk does not link back, as when it was taken meanwhile. */
static double bin_bytes(struct memory *memory, uint64_t bin, size_t *chunks)
{
    double bytes = 0;

    for (uint64_t previous = bin; ++*chunks < MAX_CHUNKS;) {
        uint64_t chunk = memory_word(memory, previous + CHUNK_FORWARD);
        uint64_t size = memory_word(memory, chunk + CHUNK_SIZE) & ~MALLOC_FLAGS;

        if (chunk == bin)
            return bytes;
        if (memory_word(memory, chunk + CHUNK_BACK) != previous || size > MALLOC_MAX_CHUNK_BYTES)
            break;
        bytes += (double)size;
        previous = chunk;
    }
    return NAN;
}

static double arena_bytes(struct memory *memory, uint64_t top, size_t *chunks)
{
    double bytes = 0;

    for (uint64_t i = 0; i < BIN_COUNT && !isnan(bytes); i++) {
        double in_bin = bin_bytes(memory, top + BIN_BYTES * i, chunks);

        for (int attempt = 1; attempt < MAX_ATTEMPTS && isnan(in_bin); attempt++) {
            memory_forget(memory);
            in_bin = bin_bytes(memory, top + BIN_BYTES * i, chunks);
        }
        bytes += in_bin;
    }
    return bytes;
}

double malloc_arenas_free_bytes(struct memory *memory, uint64_t main_arena)
{
    int64_t offset = start_to_top(memory, main_arena);
    uint64_t top = main_arena;
    size_t chunks = 0;
    double bytes = 0;

    for (int i = 0; i < MAX_ARENAS && offset >= 0 && !isnan(bytes); i++) {
        bytes += arena_bytes(memory, top, &chunks);
        top = memory_word(memory, top + TOP_TO_NEXT) + (uint64_t)offset;
        if (top == main_arena)
            return bytes;
    }
    return NAN;
}
