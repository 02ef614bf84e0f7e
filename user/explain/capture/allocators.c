#include "explain/capture/allocators.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "explain/capture/prologue.h"
#include "explain/target/image.h"

static const struct {
    const char *name;
    enum hook hook;
} functions[] = {
    {"malloc", HOOK_MALLOC},          {"valloc", HOOK_MALLOC},
    {"calloc", HOOK_CALLOC},          {"aligned_alloc", HOOK_ALIGNED_ALLOC},
    {"memalign", HOOK_ALIGNED_ALLOC}, {"posix_memalign", HOOK_POSIX_MEMALIGN},
    {"realloc", HOOK_REALLOC},        {"free", HOOK_FREE},
    {"_Znwm", HOOK_OPERATOR_NEW},     {"_Znam", HOOK_OPERATOR_NEW},
    {"_ZdlPvm", HOOK_FREE},           {"_ZdaPvm", HOOK_FREE},
};

/* Several names may be one function. */
static void add_offset(struct allocator *allocator, enum hook hook, uint64_t offset)
{
    for (size_t i = 0; i < allocator->hooks[hook].count; i++)
        if (allocator->hooks[hook].offsets[i] == offset)
            return;
    if (allocator->hooks[hook].count < MAX_HOOK_OFFSETS)
        allocator->hooks[hook].offsets[allocator->hooks[hook].count++] = offset;
}

static bool read_allocator(struct allocator *allocator, const struct image *image)
{
    if (!image_symbol(image, "malloc"))
        return false;
    *allocator = (struct allocator){.is_glibc = image_symbol(image, "_IO_2_1_stdin_") &&
                                                image_symbol(image, "__libc_malloc") &&
                                                !image_symbol(image, "tc_malloc")};
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        uint64_t offset = image_code_offset(image, image_symbol(image, functions[i].name));
        enum hook hook = functions[i].hook;

        if (!offset || (functions[i].name[0] == '_' && allocator->is_glibc))
            continue;
        /* Nothing is pushed before that, so a return probe still finds the return address. */
        offset += prologue_read(image->fd, offset, hook == HOOK_FREE).skipped_bytes;
        add_offset(allocator, hook, offset);
        if (hook != HOOK_FREE && hook != HOOK_OPERATOR_NEW)
            add_offset(allocator, HOOK_RETURN, offset);
    }
    return allocator->hooks[HOOK_MALLOC].count && allocator->hooks[HOOK_FREE].count &&
           (allocator->fd = dup(image->fd)) >= 0;
}

static bool may_be_allocator(const char *path)
{
    const char *name = text_base_name(path);

    return text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2.") ||
           strstr(name, "jemalloc") || strstr(name, "tcmalloc");
}

void allocators_find(struct allocators *allocators, const struct target *target)
{
    const struct region *executable = target_executable(target);
    struct image image;

    *allocators = (struct allocators){.only_glibc = true};
    ARRAY_EACH(region, &target->regions.list) {
        struct allocator *allocator = &allocators->list[allocators->count];
        bool is_candidate = region == executable || may_be_allocator(region->path);

        if (!is_candidate || !regions_module_end(&target->regions, region) ||
            allocators->count == MAX_ALLOCATORS || image_open(&image, target, region))
            continue;
        allocators->is_go |= image_has_section(&image, ".go.buildinfo") ||
                             image_has_section(&image, ".note.go.buildid");
        if (read_allocator(allocator, &image)) {
            allocators->only_glibc &= allocator->is_glibc;
            allocators->count++;
        }
        image_close(&image);
    }
}

void allocators_release(struct allocators *allocators)
{
    while (allocators->count)
        close(allocators->list[--allocators->count].fd);
}
