/*
 * Uprobes on one process. Removing a link waits about 0.1 s, so where the kernel has uprobe_multi
 * (6.6), one link carries all of a program's probes, and links are closed side by side.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

struct bpf_program;

struct uprobe_link {
    struct bpf_link *link;
    int fd; /* Where `link` is NULL */
};

/* Starts zeroed. */
struct uprobes {
    ARRAY_OF(struct uprobe_link) links;
};

struct uprobe_request {
    struct bpf_program *program;
    bool multi_link, on_return;
    pid_t pid;
    int file_fd;
    const uint64_t *offsets;
    size_t count;
};

bool uprobes_have_multi_links(void);

/* Before the program is loaded. */
void uprobes_prepare_for_multi_links(struct bpf_program *program);

/* Returns 0 or a negative errno. */
int uprobes_attach(struct uprobes *uprobes, const struct uprobe_request *request);
void uprobes_detach(struct uprobes *uprobes);

/* With one wait for both, during which neither is left on. */
void uprobes_detach_both(struct uprobes *first, struct uprobes *second);

/*
 * From Linux 6.11 a return probe makes a system call, which seccomp filters see, and may kill for,
 * until the kernel was mended. This tries it in a child. Call it before starting any thread.
 */
bool uprobes_returns_pass_seccomp(void);
