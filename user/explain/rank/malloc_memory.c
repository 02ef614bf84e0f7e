#include "explain/rank/malloc_memory.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "remote/malloc_block.h"

#define THREAD_HEAP_BYTES  (64 * MIB)
#define MAX_SEARCHED_PAGES 200000
#define ALLOCATOR_DEPTH    8

static bool is_allocator_frame(const struct frame *frame)
{
    const char *module = text_base_name(frame->module ? frame->module : "");
    const char *function = frame->function ? frame->function : "";

    if (text_starts_with(module, "libc."))
        return text_ends_with(function, "alloc") || strstr(function, "align");
    /* The last two are jemalloc's and tcmalloc's, where they are part of the program. */
    return strstr(module, "malloc") || strstr(function, "pages_map") ||
           strstr(function, "SystemAlloc");
}

bool mapping_trace_is_allocators(struct traced_process *process, const struct explain_trace *trace)
{
    const struct frame *frames[STACKS_MAX_FRAMES];
    size_t depth = stacks_frames(process->stacks, trace, frames);

    for (size_t i = 0; i < MIN(depth, ALLOCATOR_DEPTH); i++)
        if (is_allocator_frame(frames[i]))
            return true;
    return false;
}

bool mapping_is_allocator_pool(struct traced_process *process, const struct mapping *mapping)
{
    return !process->allocators.only_glibc && mapping_trace_is_allocators(process, &mapping->trace);
}

bool mapping_is_python_arena(const struct traced_process *process, const struct mapping *mapping)
{
    const struct python_layout *layout = process->python.runtime.layout;

    return layout && mapping->flags == (EXPLAIN_MAP_WRITABLE | EXPLAIN_MAP_ANONYMOUS) &&
           mapping->end - mapping->start == (layout->minor < 10 ? 256 * KIB : MIB);
}

/* The heap of a thread's arena is aligned, and begins with its arena, a link and its size. */
static bool in_thread_heap(struct malloc_memory *memory, const struct region *region,
                           uint64_t address)
{
    uint64_t start = address & -(uint64_t)THREAD_HEAP_BYTES, head[3];

    return start >= region->start &&
           target_resident_bytes(&memory->process->target, start, start + 1, false) &&
           memory_read(memory->process->python.memory, start, head, sizeof(head)) &&
           head[0] % THREAD_HEAP_BYTES < 4096 && head[0] > THREAD_HEAP_BYTES &&
           head[1] % THREAD_HEAP_BYTES == 0 && head[2] && head[2] <= THREAD_HEAP_BYTES;
}

/* A large block is a mapping that begins with its size. The kernel joins it to its neighbours. */
static void search_region(struct malloc_memory *memory, const struct region *region)
{
    uint64_t page_bytes = (uint64_t)getpagesize(), head[2];

    spans_add(&memory->searched, (struct span){region->start, region->end});
    for (uint64_t at = region->start;
         at < region->end && memory->pages_searched++ < MAX_SEARCHED_PAGES;) {
        bool is_block = target_resident_bytes(&memory->process->target, at, at + 1, false) &&
                        memory_read(memory->process->python.memory, at, head, sizeof(head)) &&
                        !head[0] && head[1] % page_bytes == MALLOC_IS_MMAPPED &&
                        head[1] > page_bytes && head[1] < MALLOC_MAX_CHUNK_BYTES;
        uint64_t bytes = is_block ? MIN(head[1] - MALLOC_IS_MMAPPED, region->end - at) : page_bytes;

        if (is_block)
            spans_add(&memory->blocks, (struct span){at, at + bytes});
        at += bytes;
    }
}

bool malloc_memory_has(struct malloc_memory *memory, uint64_t address)
{
    struct traced_process *process = memory->process;
    const struct region *region = regions_find(&process->target.regions, address);
    const struct mapping *mapping = mappings_find(&process->mappings, address);
    struct span point = {address, address + 1};

    if (mapping && mapping_trace_is_allocators(process, &mapping->trace))
        return true;
    if (!region || region->inode)
        return false;
    if (strcmp(region->path, "[heap]") == 0)
        return true;
    /* Other allocators mark nothing, so what was mapped before the run is taken to be theirs. */
    if (!process->allocators.only_glibc)
        return !mapping;
    if (in_thread_heap(memory, region, address))
        return true;
    if (!spans_first_overlap(&memory->searched, point))
        search_region(memory, region);
    return spans_first_overlap(&memory->blocks, point) != NULL;
}

void malloc_memory_release(struct malloc_memory *memory)
{
    spans_clear(&memory->searched);
    spans_clear(&memory->blocks);
}
