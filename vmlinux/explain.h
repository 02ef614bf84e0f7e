/* The kernel fields that only explain's probes read: where a thread's own storage is. */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct___explain {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value; /* arm64 */
    } uw;
};

struct task_struct___explain {
    struct thread_struct___explain thread;
};

#pragma clang attribute pop
