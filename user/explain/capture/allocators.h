/* Finds the allocators in a target, and where in their files to put probes. */
#pragma once

#include "explain/capture/tracer.h"
#include "explain/target/target.h"

#define MAX_ALLOCATORS   4
#define MAX_HOOK_OFFSETS 12

struct allocator {
    int fd;
    bool is_glibc;
    struct {
        uint64_t offsets[MAX_HOOK_OFFSETS];
        size_t count;
    } hooks[MALLOC_HOOKS];
};

struct allocators {
    struct allocator list[MAX_ALLOCATORS];
    size_t count;
    bool only_glibc;
    bool is_go; /* Go moves stacks, and dies on finding a return probe's address in one */
};

void allocators_find(struct allocators *allocators, const struct target *target);
void allocators_release(struct allocators *allocators);
