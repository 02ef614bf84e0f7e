// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A stand-in for NVIDIA's UVM driver, for QEMU guests: a character device with a dynamic major
 * that checks ranges as the real one does, returns 0, and writes the outcome into the block.
 * A second device, "impostor", does the same under another name. RELEASE picks the layout.
 */
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "uvm_blocks.h"

#if RELEASE < 550
#define map_block narrow_map_block
#else
#define map_block wide_map_block
#endif

#if RELEASE < 590
#define free_block range_block
#else
#define free_block short_free_block
#endif

static int uvm_major;
static int impostor_major;
static DEFINE_MUTEX(lock);

/* Makes the majors trade places, as a reload of the real driver can change its major. */
static bool swap;
module_param(swap, bool, 0);

/* An open file's ranges: their first page, by their last. Gives the first to end after base. */
static bool find_range(struct xarray *ranges, u64 base, u64 *start, u64 *end)
{
    unsigned long last_page = base >> PAGE_SHIFT;
    void *entry = xa_find(ranges, &last_page, ULONG_MAX, XA_PRESENT);

    *start = entry ? (u64)xa_to_value(entry) << PAGE_SHIFT : 0;
    *end = ((u64)last_page + 1) << PAGE_SHIFT;
    return entry;
}

static u32 change_ranges(struct xarray *ranges, unsigned int command, u64 base, u64 length)
{
    u64 start, end;
    bool found = find_range(ranges, base, &start, &end);

    if (command == UVM_FREE_CMD) {
        if (!found || start != base)
            return UVM_INVALID_ADDRESS;
        xa_erase(ranges, (end >> PAGE_SHIFT) - 1);
        return 0;
    }
    if (!length || !PAGE_ALIGNED(base) || !PAGE_ALIGNED(length))
        return UVM_INVALID_ADDRESS;
    if (command != UVM_RESERVE_CMD)
        return found && start <= base && base + length <= end ? 0 : UVM_INVALID_ADDRESS;
    if (found && start < base + length)
        return UVM_ADDRESS_IN_USE;
    xa_store(ranges, ((base + length) >> PAGE_SHIFT) - 1, xa_mk_value(base >> PAGE_SHIFT),
             GFP_KERNEL);
    return 0;
}

static size_t status_offset(unsigned int command)
{
    switch (command) {
    case UVM_INITIALIZE_CMD:
        return offsetof(struct initialize_block, status);
    case UVM_UNREGISTER_GPU_CMD:
        return offsetof(struct unregister_block, status);
    case UVM_RESERVE_CMD:
        return offsetof(struct range_block, status);
    case UVM_MAP_CMD:
        return offsetof(struct map_block, status);
    case UVM_UNMAP_CMD:
    case UVM_SPARSE_CMD:
        return offsetof(struct unmap_block, status);
    case UVM_FREE_CMD:
        return offsetof(struct free_block, status);
    default:
        return 0;
    }
}

static noinline long serve(struct file *file, unsigned int command, char __user *block)
{
    size_t offset = status_offset(command);
    u64 span[2];
    u32 status = 0;

    if (!offset)
        return -ENOSYS;
    if (copy_from_user(span, block, sizeof(span)))
        return -EFAULT;
    mutex_lock(&lock);
    if (command != UVM_INITIALIZE_CMD && command != UVM_UNREGISTER_GPU_CMD)
        status = change_ranges(file->private_data, command, span[0], span[1]);
    mutex_unlock(&lock);
    return copy_to_user(block + offset, &status, sizeof(status)) ? -EFAULT : 0;
}

/* The name that the real driver has, and that a kprobe attaches to. */
static long uvm_unlocked_ioctl_entry(struct file *file, unsigned int command, unsigned long block)
{
    return serve(file, command, (char __user *)block);
}

static long impostor_ioctl(struct file *file, unsigned int command, unsigned long block)
{
    return command ? serve(file, command, (char __user *)block) : -ENOTTY;
}

static int open_space(struct inode *inode, struct file *file)
{
    file->private_data = kmalloc(sizeof(struct xarray), GFP_KERNEL);
    if (!file->private_data)
        return -ENOMEM;
    xa_init(file->private_data);
    return 0;
}

static int close_space(struct inode *inode, struct file *file)
{
    xa_destroy(file->private_data);
    kfree(file->private_data);
    return 0;
}

static int map_managed(struct file *file, struct vm_area_struct *area)
{
    return area->vm_start == area->vm_pgoff << PAGE_SHIFT ? 0 : -EINVAL;
}

#define OPERATIONS(ioctl)                                                                          \
    {                                                                                              \
        .owner = THIS_MODULE, .open = open_space, .release = close_space, .mmap = map_managed,     \
        .unlocked_ioctl = ioctl                                                                    \
    }

static const struct file_operations uvm_operations = OPERATIONS(uvm_unlocked_ioctl_entry);
static const struct file_operations impostor_operations = OPERATIONS(impostor_ioctl);

static int __init load(void)
{
    if (swap)
        impostor_major = register_chrdev(0, "impostor", &impostor_operations);
    uvm_major = register_chrdev(0, "nvidia-uvm", &uvm_operations);
    if (!swap)
        impostor_major = register_chrdev(0, "impostor", &impostor_operations);
    return uvm_major < 0 || impostor_major < 0 ? -EBUSY : 0;
}

static void __exit unload(void)
{
    unregister_chrdev(uvm_major, "nvidia-uvm");
    unregister_chrdev(impostor_major, "impostor");
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("A stand-in for the UVM driver, for tests");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION(__stringify(RELEASE) ".54.15");
