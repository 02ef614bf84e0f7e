#include "remote/cuda_allocator.h"

#include <string.h>

#include "base/macros.h"
#include "model/device_label.h"
#include "remote/cxx_class.h"

#define ALLOCATOR_BYTES                                                                            \
    (64 * KIB)                /* Its vector of devices lies at 80 in 2.1, and 22,584 in 2.10       \
                               */
#define DEVICE_BYTES     2048 /* A device's statistics begin at 40 in both */
#define MAX_GAP_BYTES    256  /* From 2.13 a hash map follows the reserved bytes */
#define MIN_BLOCK_BYTES  512
#define MAX_VECTOR_COUNT 128
#define MAX_FIGURE       (1LL << 50)
#define READ_ATTEMPTS    3 /* The job's own threads change the figures as they are read */

/* In cudaDeviceProp, whose size depends on the release of CUDA. */
enum { PROPERTIES_UUID = 256, MIN_PROPERTIES_BYTES = 600, MAX_PROPERTIES_BYTES = 2048 };

/* One quantity, in all and in each of the two pools. */
struct figure {
    struct {
        int64_t current, peak, added, removed;
    } all, small, large;
};

/* c10::CachingDeviceAllocator::DeviceStats, as far as every release agrees. */
struct statistics {
    struct figure blocks, segments, active_blocks, split_blocks, allocated, reserved;
};

/* Bytes in blocks that are in use, and in free ones that share a segment with those. */
struct held_bytes {
    struct figure active, split;
};

static bool adds_up(const struct figure *figure)
{
    return figure->all.current >= 0 && figure->all.current < MAX_FIGURE &&
           figure->small.current >= 0 && figure->large.current >= 0 &&
           figure->all.current - figure->small.current == figure->large.current &&
           figure->all.current <= figure->all.peak;
}

static bool is_sound(const struct statistics *found)
{
    int64_t blocks = found->blocks.all.current, bytes = found->allocated.all.current;

    return adds_up(&found->blocks) && adds_up(&found->segments) && adds_up(&found->active_blocks) &&
           adds_up(&found->allocated) && adds_up(&found->reserved) &&
           bytes >= MIN_BLOCK_BYTES * blocks && (blocks || !bytes) &&
           bytes <= found->reserved.all.current;
}

/* Until something is freed, the words just before each figure also add up, as an empty pool's. */
static bool is_in_use(const struct statistics *found)
{
    return found->blocks.all.peak > 0 && found->allocated.all.peak > 0 &&
           found->reserved.all.current > 0;
}

static bool fits(const struct held_bytes *held, const struct statistics *found)
{
    return adds_up(&held->active) && adds_up(&held->split) &&
           held->active.all.current >= found->allocated.all.current &&
           held->active.all.current + held->split.all.current <= found->reserved.all.current;
}

static uint32_t find_active_offset(struct memory *memory, uint64_t address,
                                   const struct statistics *found)
{
    struct held_bytes held;

    for (uint32_t at = sizeof(*found); at <= sizeof(*found) + MAX_GAP_BYTES; at += 8)
        if (memory_read(memory, address + at, &held, sizeof(held)) && fits(&held, found) &&
            held.active.all.peak >= found->allocated.all.peak)
            return at;
    return 0;
}

/* The statistics of an empty pool are mostly zeros, and so cannot be placed. */
static enum pool_state find_in_device(struct memory *memory, uint64_t device, uint64_t *offset,
                                      uint32_t *active_offset)
{
    enum pool_state state = POOL_UNKNOWN_LAYOUT;
    struct statistics found;

    for (*offset = 0; *offset < DEVICE_BYTES; *offset += 8) {
        if (!memory_read(memory, device + *offset, &found, sizeof(found)))
            break;
        if (is_sound(&found) && is_in_use(&found)) {
            *active_offset = find_active_offset(memory, device + *offset, &found);
            return POOL_READ;
        }
        if (is_sound(&found))
            state = POOL_UNUSED;
    }
    return state;
}

/* If `address` holds a full vector of pointers, copies them and returns how many. */
static size_t read_pointers(struct memory *memory, uint64_t address,
                            uint64_t pointers[POOL_MAX_DEVICES])
{
    uint64_t vector[3], bytes;

    memory_read(memory, address, vector, sizeof(vector));
    bytes = vector[1] - vector[0];
    if (vector[2] != vector[1] || bytes % 8 || bytes > 8ULL * MAX_VECTOR_COUNT)
        return 0;

    size_t count = MIN(bytes / 8, POOL_MAX_DEVICES);

    memory_read(memory, vector[0], pointers, count * 8);
    for (size_t i = 0; i < count; i++)
        if (!pointers[i] || pointers[i] % 8)
            return 0;
    return count;
}

/* The nearest find counts: past the end of an unused device may lie the next one. */
static enum pool_state find_in_vector(struct memory *memory, uint64_t address,
                                      struct cuda_allocator *allocator)
{
    uint64_t devices[POOL_MAX_DEVICES], nearest = DEVICE_BYTES, offset;
    size_t count = read_pointers(memory, address, devices);
    enum pool_state state = count ? POOL_UNUSED : POOL_ABSENT;

    for (size_t i = 0; i < count; i++) {
        uint32_t active_offset;
        enum pool_state found = find_in_device(memory, devices[i], &offset, &active_offset);

        if (found == POOL_READ && offset < nearest) {
            nearest = offset;
            allocator->active_offset = active_offset;
        }
        state = MAX(state, found);
    }
    if (nearest == DEVICE_BYTES)
        return state;
    allocator->device_count = count;
    for (size_t i = 0; i < count; i++)
        allocator->statistics[i] = devices[i] + nearest;
    return POOL_READ;
}

enum pool_state cuda_allocator_find(struct memory *memory, uint64_t object, uint64_t library_end,
                                    struct cuda_allocator *allocator)
{
    char text[CXX_NAME_BYTES];
    const char *name = cxx_class_name(memory, object, text);
    uint64_t end = MIN(object + ALLOCATOR_BYTES, library_end);
    bool has_unused = false, has_unknown = false;

    if (!object)
        return POOL_UNUSED;
    if (strstr(name, "CudaMallocAsync"))
        return POOL_ASYNC_BACKEND;
    if (!strstr(name, "NativeCachingAllocator"))
        return *name ? POOL_OTHER_BACKEND : POOL_UNKNOWN_LAYOUT;
    for (uint64_t at = object; at < end; at += 8) {
        enum pool_state state = find_in_vector(memory, at, allocator);

        if (state == POOL_READ)
            return state;
        has_unused |= state == POOL_UNUSED;
        has_unknown |= state == POOL_UNKNOWN_LAYOUT;
    }
    return has_unknown && !has_unused ? POOL_UNKNOWN_LAYOUT : POOL_UNUSED;
}

bool cuda_allocator_read(struct memory *memory, const struct cuda_allocator *allocator,
                         size_t device, struct cuda_statistics *out)
{
    struct statistics found;
    struct held_bytes held;
    char bytes[sizeof(found) + MAX_GAP_BYTES + sizeof(held)];
    size_t held_at = allocator->active_offset ?: sizeof(found);

    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        if (!memory_read_now(memory, allocator->statistics[device], bytes, held_at + sizeof(held)))
            break;
        memcpy(&found, bytes, sizeof(found));
        memcpy(&held, bytes + held_at, sizeof(held));
        if (!is_sound(&found))
            continue;

        int64_t reserved = found.reserved.all.current;
        bool knows_held = allocator->active_offset && fits(&held, &found);

        *out = (struct cuda_statistics){
            {(double)found.allocated.all.current, (double)reserved,
             knows_held ? (double)(reserved - held.active.all.current - held.split.all.current) : 0,
             (double)found.allocated.all.peak},
            (uint64_t)found.blocks.all.added,
        };
        return true;
    }
    return false;
}

void cuda_device_uuid(struct memory *memory, uint64_t properties, size_t device_count,
                      size_t device, char out[DEVICE_SIZE])
{
    static const uint8_t none[16];
    uint64_t first = memory_word(memory, properties);
    uint64_t bytes = memory_word(memory, properties + 8) - first, stride = bytes / device_count;
    uint8_t uuid[16];

    *out = '\0';
    if (bytes % device_count == 0 && stride >= MIN_PROPERTIES_BYTES &&
        stride <= MAX_PROPERTIES_BYTES &&
        memory_read(memory, first + device * stride + PROPERTIES_UUID, uuid, sizeof(uuid)) &&
        memcmp(uuid, none, sizeof(uuid)) != 0)
        device_label_of(out, uuid);
}
