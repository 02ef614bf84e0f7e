/* Tells the memory that malloc manages from the rest, by what glibc writes at its start. */
#pragma once

#include "device/spans.h"
#include "explain/capture/traced_process.h"

/* Starts zeroed, but for `process`. */
struct malloc_memory {
    struct traced_process *process;
    struct spans searched, blocks;
    uint64_t pages_searched;
};

bool malloc_memory_has(struct malloc_memory *memory, uint64_t address);
void malloc_memory_release(struct malloc_memory *memory);

/* Whether it was malloc that made the mapping with this stack. */
bool mapping_trace_is_allocators(struct traced_process *process, const struct explain_trace *trace);

/* Whether jemalloc or tcmalloc made the mapping, to divide it up later. */
bool mapping_is_allocator_pool(struct traced_process *process, const struct mapping *mapping);

/* Whether it is one of the arenas in which Python keeps its small objects. */
bool mapping_is_python_arena(const struct traced_process *process, const struct mapping *mapping);
