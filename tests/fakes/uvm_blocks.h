/*
 * The UVM argument blocks that the stand-in driver and its client pass, as C structs, so that the
 * compiler works out the offsets that the product keeps as numbers.
 */
#pragma once

#include <linux/types.h>

#define UVM_INITIALIZE_CMD     0x30000001
#define UVM_MAP_CMD            33
#define UVM_FREE_CMD           34
#define UVM_UNREGISTER_GPU_CMD 38
#define UVM_UNMAP_CMD          66
#define UVM_RESERVE_CMD        73
#define UVM_SPARSE_CMD         74

#define UVM_INVALID_ADDRESS 0x1e
#define UVM_ADDRESS_IN_USE  0x68

struct initialize_block {
    __u64 flags;
    __u32 status;
};

struct unregister_block {
    __u8 uuid[16];
    __u32 status;
};

/* Also FREE, before 590. */
struct range_block {
    __u64 base;
    __u64 length;
    __u32 status;
};

struct short_free_block {
    __u64 base;
    __u32 status;
};

struct unmap_block {
    __u64 base;
    __u64 length;
    __u8 uuid[16];
    __u32 status;
};

struct gpu_attributes {
    __u8 uuid[16];
    __u32 settings[5];
};

#define DEFINE_MAP_BLOCK(name, max_gpus)                                                           \
    struct name {                                                                                  \
        __u64 base;                                                                                \
        __u64 length;                                                                              \
        __u64 offset;                                                                              \
        struct gpu_attributes gpus[max_gpus];                                                      \
        __u64 gpu_count;                                                                           \
        __u32 handles[3];                                                                          \
        __u32 status;                                                                              \
    }

DEFINE_MAP_BLOCK(narrow_map_block, 32);
DEFINE_MAP_BLOCK(wide_map_block, 256);

_Static_assert(sizeof(struct narrow_map_block) == 1200 && sizeof(struct wide_map_block) == 9264,
               "the sizes in the real driver");
