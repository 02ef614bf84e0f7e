/* A probe on one of the functions by which PyTorch's allocators report what they do. */
#pragma once

#include "explain/capture/tracer.h"
#include "explain/capture/uprobes.h"
#include "explain/target/target.h"

struct pool_probe {
    enum hook hook;
    int fd; /* Of the library, for the caller to close */
    uint64_t offset;
    bool is_single_stepped;
};

/* For a hook from HOOK_POOL_BLOCK on. These two return 0 or a negative errno. */
int pool_probe_find(struct pool_probe *probe, const struct target *target, enum hook hook);
int pool_probe_attach(const struct pool_probe *probe, struct tracer *tracer, pid_t pid,
                      struct uprobes *uprobes);
