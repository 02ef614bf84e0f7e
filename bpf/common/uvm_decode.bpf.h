/* Recognises NVIDIA's UVM device, and reads the argument block of an ioctl that has returned. */
#pragma once

#include "bpf/common/syscall.bpf.h"
#include "bpf/common/uvm_event.h"

#define UVM_MAX_GPUS_PER_MAP 32

enum uvm_command {
    UVM_CMD_REGISTER_GPU_VASPACE = 25,
    UVM_CMD_UNREGISTER_GPU_VASPACE = 26,
    UVM_CMD_REGISTER_CHANNEL = 27,
    UVM_CMD_ENABLE_PEER_ACCESS = 29,
    UVM_CMD_MAP_EXTERNAL_ALLOCATION = 33,
    UVM_CMD_FREE = 34,
    UVM_CMD_REGISTER_GPU = 37,
    UVM_CMD_UNREGISTER_GPU = 38,
    UVM_CMD_MIGRATE = 51,
    UVM_CMD_MAP_DYNAMIC_PARALLELISM_REGION = 65,
    UVM_CMD_UNMAP_EXTERNAL = 66,
    UVM_CMD_ALLOC_SEMAPHORE_POOL = 68,
    UVM_CMD_POPULATE_PAGEABLE = 71,
    UVM_CMD_VALIDATE_VA_RANGE = 72,
    UVM_CMD_CREATE_EXTERNAL_RANGE = 73,
    UVM_CMD_MAP_EXTERNAL_SPARSE = 74,
    UVM_CMD_MM_INITIALIZE = 75,
    UVM_CMD_ALLOC_DEVICE_P2P = 78,
    UVM_CMD_DISCARD = 80,
    UVM_CMD_INITIALIZE = 0x30000001,
};

/* A cheap first test only: other drivers use the same numbers. */
static __always_inline bool uvm_may_be_command(__u32 command)
{
    return command < 0x800 || command >> 8 == UVM_CMD_INITIALIZE >> 8;
}

/* By device number, which is the same in every container. Minor 1 is the profilers' device. */
static __always_inline bool uvm_is_device(const struct uvm_driver *driver, struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    bool is_character_device = (BPF_CORE_READ(inode, i_mode) & 0170000) == 0020000;

    return is_character_device && BPF_CORE_READ(inode, i_rdev) == driver->major << 20;
}

/* The current task's file `fd` if that is the UVM device, or else NULL. */
static __always_inline struct file *uvm_file(const struct uvm_driver *driver, __u32 fd)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
    return file && uvm_is_device(driver, file) ? file : NULL;
}

/* Where rmStatus lies in the command's block, or 0 if we do not know. */
static __always_inline __u32 uvm_status_offset(const struct uvm_driver *driver, __u32 command)
{
    switch (command) {
    case UVM_CMD_MAP_EXTERNAL_ALLOCATION:
        return driver->map_status_offset;
    case UVM_CMD_FREE:
        return driver->free_status_offset;
    case UVM_CMD_ALLOC_SEMAPHORE_POOL:
        return driver->pool_status_offset;
    case UVM_CMD_MM_INITIALIZE:
        return 4;
    case UVM_CMD_INITIALIZE:
        return 8;
    case UVM_CMD_UNREGISTER_GPU_VASPACE:
    case UVM_CMD_UNREGISTER_GPU:
    case UVM_CMD_VALIDATE_VA_RANGE:
    case UVM_CMD_CREATE_EXTERNAL_RANGE:
        return 16;
    case UVM_CMD_POPULATE_PAGEABLE:
        return 20;
    case UVM_CMD_DISCARD:
        return 24;
    case UVM_CMD_REGISTER_GPU_VASPACE:
        return 28;
    case UVM_CMD_ENABLE_PEER_ACCESS:
    case UVM_CMD_MAP_DYNAMIC_PARALLELISM_REGION:
    case UVM_CMD_UNMAP_EXTERNAL:
    case UVM_CMD_MAP_EXTERNAL_SPARSE:
        return 32;
    case UVM_CMD_REGISTER_GPU:
        return 36;
    case UVM_CMD_REGISTER_CHANNEL:
        return 48;
    case UVM_CMD_ALLOC_DEVICE_P2P:
        return 52;
    case UVM_CMD_MIGRATE:
        return 72;
    default:
        return 0;
    }
}

/* The system call returns 0 even when the operation failed; the block has the real result. */
static __always_inline bool uvm_succeeded(const struct uvm_driver *driver, __u32 command,
                                          const char *block)
{
    __u32 offset = uvm_status_offset(driver, command);
    __u32 status = 0;

    return !offset || (!bpf_probe_read_user(&status, sizeof(status), block + offset) && !status);
}

/* How many GPUs one UVM_MAP names. */
static __always_inline __u64 uvm_map_gpu_count(const struct uvm_driver *driver, const char *block)
{
    __u64 count = 1;

    if (driver->map_gpu_count_offset)
        bpf_probe_read_user(&count, sizeof(count), block + driver->map_gpu_count_offset);
    return count;
}

static __always_inline long uvm_read_map_gpu(struct uvm_event *event, const char *block, __u32 n)
{
    return bpf_probe_read_user(event->gpu, UVM_UUID_BYTES, block + 24 + 36 * n);
}

/* Fills in a zeroed event, but for `file`, and with a map's first GPU. Returns 0 on success. */
static __always_inline long uvm_decode(struct uvm_event *event, __u32 command, const char *block)
{
    long err = 0;

    switch (command) {
    case UVM_CMD_INITIALIZE:
        event->operation = UVM_INITIALIZE;
        return 0;
    case UVM_CMD_UNREGISTER_GPU_VASPACE:
    case UVM_CMD_UNREGISTER_GPU:
        event->operation = UVM_DROP_GPU;
        return bpf_probe_read_user(event->gpu, UVM_UUID_BYTES, block);
    case UVM_CMD_FREE:
        event->operation = UVM_FREE;
        return bpf_probe_read_user(&event->base, sizeof(event->base), block);
    case UVM_CMD_CREATE_EXTERNAL_RANGE:
        event->operation = UVM_RESERVE;
        break;
    case UVM_CMD_MAP_EXTERNAL_ALLOCATION:
        event->operation = UVM_MAP;
        err = uvm_read_map_gpu(event, block, 0);
        break;
    case UVM_CMD_UNMAP_EXTERNAL:
    case UVM_CMD_MAP_EXTERNAL_SPARSE: /* Replaces a mapping by one with no memory behind it */
        event->operation = UVM_UNMAP;
        err = bpf_probe_read_user(event->gpu, UVM_UUID_BYTES, block + 16);
        break;
    default:
        return 0;
    }
    return err ? err : bpf_probe_read_user(&event->base, 2 * sizeof(__u64), block);
}
