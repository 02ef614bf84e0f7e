/* A change to a process's GPU address space, as the probes report it. */
#pragma once

#ifdef __bpf__
#include "vmlinux/vmlinux.h"
#else
#include <linux/types.h>
#endif

#define UVM_UUID_BYTES 16

enum uvm_operation {
    UVM_OTHER,      /* Succeeded, and changes nothing that is accounted */
    UVM_INITIALIZE, /* `file` is a new, empty address space */
    UVM_RESERVE,
    UVM_MAP,
    UVM_UNMAP,
    UVM_FREE,     /* The whole range that begins at `base`; `length` is not given */
    UVM_DROP_GPU, /* Every mapping on `gpu` */
    UVM_MANAGE,   /* An mmap of the device */
    UVM_UNMANAGE, /* An munmap, or another mapping laid over the span */
};

struct uvm_event {
    __u64 file; /* Tells one open file, which is one address space, from another */
    __u64 base;
    __u64 length;
    __u32 operation;
    __u8 gpu[UVM_UUID_BYTES];
};

/* What differs between machines and driver versions. An offset of 0 is unknown, and not read. */
struct uvm_driver {
    __u32 major; /* 0 while the driver is not loaded */
    __u32 map_gpu_count_offset;
    __u32 map_status_offset;
    __u32 free_status_offset;
    __u32 pool_status_offset;
};
