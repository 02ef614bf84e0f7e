/* The reader of a GPU pool's totals. Each four bytes of input write one word of a made-up
 * allocator. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/made_up_allocator.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct allocator_layout layout = {80, 40, 40};
    static const struct regions regions;
    static uint64_t words[ALLOCATOR_WORDS];
    static int fd = -1;
    struct cuda_allocator allocator;
    struct cuda_statistics read;
    char label[DEVICE_SIZE];

    fd = fd < 0 ? memfd_create("memory", 0) : fd;
    made_up_allocator(words, "NativeCachingAllocator", &layout);
    made_up_statistics(words, &layout, 1,
                       (struct allocator_state){3, 6 << 20, 40 << 20, 0, 5, false});
    for (const uint8_t *edit = data; edit + 4 <= data + size; edit += 4)
        words[(size_t)(edit[0] << 8 | edit[1]) % ALLOCATOR_WORDS] =
            edit[2] < 128 ? (uint64_t)edit[3] << edit[2] % 64 : ALLOCATOR_DEVICES + 64ULL * edit[3];
    if (pwrite(fd, words, sizeof(words), 0) != sizeof(words))
        abort();

    struct memory *memory = memory_new(fd, &regions, sizeof(words));

    if (cuda_allocator_find(memory, ALLOCATOR_OBJECT, ALLOCATOR_LIBRARY_END, &allocator) ==
        POOL_READ)
        for (size_t device = 0; device < allocator.device_count; device++) {
            cuda_device_uuid(memory, ALLOCATOR_OBJECT + layout.vector, allocator.device_count,
                             device, label);
            if (cuda_allocator_read(memory, &allocator, device, &read) &&
                !(read.totals.releasable_bytes >= 0 &&
                  read.totals.allocated_bytes + read.totals.releasable_bytes <=
                      read.totals.reserved_bytes))
                abort();
        }
    memory_free(memory);
    return 0;
}
