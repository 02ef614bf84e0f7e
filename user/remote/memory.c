#include "remote/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

#define PAGE_BYTES  4096
#define MAX_ADDRESS (1ULL << 56)

struct tag {
    uint64_t page;
    uint32_t generation;
    bool readable;
};

/* Each page has one place in the cache. */
struct memory {
    int fd;
    const struct regions *regions;
    uint32_t generation;
    size_t page_count;
    unsigned char *pages;
    struct tag tags[];
};

struct memory *memory_new(int fd, const struct regions *regions, size_t cache_bytes)
{
    size_t page_count = MAX(cache_bytes / PAGE_BYTES, 1);
    struct memory *memory = calloc(1, sizeof(*memory) + page_count * sizeof(struct tag));

    if (!memory)
        return NULL;
    *memory = (struct memory){fd, regions, 1, page_count, NULL};
    memory->pages = mmap(NULL, page_count * PAGE_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory->pages != MAP_FAILED)
        return memory;
    free(memory);
    return NULL;
}

void memory_free(struct memory *memory)
{
    if (memory)
        munmap(memory->pages, memory->page_count * PAGE_BYTES);
    free(memory);
}

static bool is_shared(const struct memory *memory, uint64_t address)
{
    const struct region *region = regions_find(memory->regions, address);

    return region && region->shared;
}

static const unsigned char *get_page(struct memory *memory, uint64_t page)
{
    size_t index = page % memory->page_count;
    unsigned char *data = memory->pages + index * PAGE_BYTES;
    struct tag *tag = &memory->tags[index];

    if (tag->page != page || tag->generation != memory->generation) {
        *tag = (struct tag){page, memory->generation, false};
        tag->readable = !is_shared(memory, page * PAGE_BYTES) &&
                        pread(memory->fd, data, PAGE_BYTES, (off_t)page * PAGE_BYTES) == PAGE_BYTES;
    }
    return tag->readable ? data : NULL;
}

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        uint64_t at = address + done;
        size_t length = MIN(size - done, PAGE_BYTES - at % PAGE_BYTES);
        const unsigned char *page =
            at >= PAGE_BYTES && at < MAX_ADDRESS ? get_page(memory, at / PAGE_BYTES) : NULL;

        if (!page) {
            memset(out, 0, size);
            return false;
        }
        memcpy((char *)out + done, page + at % PAGE_BYTES, length);
        done += length;
    }
    return true;
}

bool memory_read_now(const struct memory *memory, uint64_t address, void *out, size_t size)
{
    return address < MAX_ADDRESS && size <= PAGE_BYTES && !is_shared(memory, address) &&
           !is_shared(memory, address + size - 1) &&
           pread(memory->fd, out, size, (off_t)address) == (ssize_t)size;
}

uint64_t memory_word(struct memory *memory, uint64_t address)
{
    uint64_t word;

    memory_read(memory, address, &word, sizeof(word));
    return word;
}

uint32_t memory_u32(struct memory *memory, uint64_t address)
{
    uint32_t value;

    memory_read(memory, address, &value, sizeof(value));
    return value;
}

bool memory_text(struct memory *memory, uint64_t address, char *out, size_t size)
{
    size_t length = 0;

    while (length + 1 < size && memory_read(memory, address + length, out + length, 1) &&
           (unsigned char)out[length] >= ' ')
        length++;
    out[length] = '\0';
    return length > 0;
}

const struct region *memory_region(const struct memory *memory, uint64_t address)
{
    return regions_find(memory->regions, address);
}

void memory_forget(struct memory *memory)
{
    memory->generation++;
}

void memory_forget_page(struct memory *memory, uint64_t address)
{
    memory->tags[address / PAGE_BYTES % memory->page_count].generation = 0;
}
