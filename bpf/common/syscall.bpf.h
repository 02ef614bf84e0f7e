/* System call numbers and registers on each architecture. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define MAP_FIXED     0x10
#define MAP_ANONYMOUS 0x20
#define MREMAP_FIXED  2

#if defined(__TARGET_ARCH_x86)

#define SYSCALL_FUNCTION(name) "__x64_sys_" name
enum { NR_MMAP = 9, NR_MUNMAP = 11, NR_BRK = 12, NR_IOCTL = 16, NR_MREMAP = 25 };

#define SYSCALL_NUMBER(regs) ((long)(regs)->orig_ax)
#define SYSCALL_ARG1(regs)   ((regs)->di)
#define SYSCALL_ARG2(regs)   ((regs)->si)
#define SYSCALL_ARG3(regs)   ((regs)->dx)
#define SYSCALL_ARG4(regs)   ((regs)->r10)
#define SYSCALL_ARG5(regs)   ((regs)->r8)
#define SYSCALL_ARG6(regs)   ((regs)->r9)

/* The result register holds -ENOSYS until the call returns. */
#define SYSCALL_IS_RUNNING(regs) ((long)(regs)->ax == -38)

/* 32-bit calls have other numbers, and are not counted. The flag is TS_COMPAT. */
#define SYSCALL_IS_32_BIT(regs)                                                                    \
    (BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), thread_info.status) & 2)

#else

#define SYSCALL_FUNCTION(name) "__arm64_sys_" name
enum { NR_IOCTL = 29, NR_BRK = 214, NR_MUNMAP = 215, NR_MREMAP = 216, NR_MMAP = 222 };

#define SYSCALL_NUMBER(r)     ((long)(r)->syscallno)
#define SYSCALL_ARG1(r)       ((r)->orig_x0)
#define SYSCALL_ARG2(r)       ((r)->regs[1])
#define SYSCALL_ARG3(r)       ((r)->regs[2])
#define SYSCALL_ARG4(r)       ((r)->regs[3])
#define SYSCALL_ARG5(r)       ((r)->regs[4])
#define SYSCALL_ARG6(r)       ((r)->regs[5])
#define SYSCALL_IS_RUNNING(r) ((r)->regs[0] == (r)->orig_x0)
#define SYSCALL_IS_32_BIT(r)  ((r)->pstate & 0x10)

#endif

/*
 * The registers, in an fexit program on a system call. Linux 5.10's BTF leaves the type of that
 * argument incomplete for some calls, and its verifier then allows no direct use of it.
 */
static __always_inline struct pt_regs *syscall_registers(struct pt_regs *copy, const void *ctx)
{
    const void *registers = NULL;

    bpf_probe_read_kernel(&registers, sizeof(registers), ctx);
    bpf_probe_read_kernel(copy, sizeof(*copy), registers);
    return copy;
}

static __always_inline bool syscall_failed(long result)
{
    return result < 0 && result > -4096;
}
