/*
 * The kernel types that bpf/ reads, and only those fields. libbpf finds each field's real offset
 * by name when it loads a program, so order and omissions do not matter. A name that ends in
 * ___something is another version of the same kernel type.
 */
#pragma once

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

enum { false, true };

/* libbpf's headers look for this to choose the kernel's register names. */
#define __VMLINUX_H__

enum bpf_map_type {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_RINGBUF = 27,
};

enum { BPF_ANY, BPF_NOEXIST };
enum { BPF_F_MMAPABLE = 1 << 10 };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2 };
enum { BPF_RB_AVAIL_DATA };

/* Registers have a fixed layout, which a uprobe's context relies on. */
#if defined(__TARGET_ARCH_x86)
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, cs, flags, sp, ss;
};
#elif defined(__TARGET_ARCH_arm64)
struct user_pt_regs {
    __u64 regs[31], sp, pc, pstate;
};

struct pt_regs {
    __u64 regs[31], sp, pc, pstate, orig_x0;
    __s32 syscallno;
};
#else
#error "memcreep supports x86-64 and arm64"
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

typedef struct {
    __s64 counter;
} atomic64_t;

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct percpu_counter {
    __s64 count;
};

struct mm_struct {
    int map_count;
    unsigned long total_vm;
    unsigned long data_vm;
    unsigned long brk;
    struct percpu_counter rss_stat[4];
    atomic64_t hugetlb_usage;
};

struct mm_rss_stat {
    atomic64_t count[4];
};

struct mm_struct___before_6_2 {
    struct mm_rss_stat rss_stat;
};

struct inode {
    unsigned short i_mode;
    __u32 i_rdev;
};

struct file {
    struct inode *f_inode;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
    unsigned long *open_fds;
    unsigned long *full_fds_bits;
};

struct files_struct {
    atomic_t count;
    struct fdtable *fdt;
};

struct rlimit {
    unsigned long rlim_cur;
};

struct signal_struct {
    atomic_t live;
    int nr_threads;
    struct tty_struct *tty;
    struct rlimit rlim[16];
};

typedef struct {
    __u32 val;
} kuid_t;

typedef struct {
    __u32 val;
} kgid_t;

struct cred {
    kuid_t uid, euid;
    kgid_t gid, egid;
};

struct kernfs_node {
    struct kernfs_node *__parent;
    const char *name;
};

struct kernfs_node___before_6_15 {
    struct kernfs_node *parent;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
};

enum cgroup_subsys_id { memory_cgrp_id };

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct thread_info {
    __u32 status;
};

struct task_struct {
    struct thread_info thread_info;
    void *stack;
    unsigned int flags;
    int pid;
    int tgid;
    int exit_code;
    char comm[16];
    int on_cpu;
    unsigned long nvcsw, nivcsw;
    __u64 start_boottime;
    __u64 self_exec_id;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct files_struct *files;
    struct signal_struct *signal;
    const struct cred *real_cred;
    struct css_set *cgroups;
};

struct seq_file;

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
