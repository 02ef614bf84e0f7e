#include "explain/capture/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/support.h"

#define MAX_LINKS 128

/* These are newer than the libbpf and the kernel headers that we build with. */
#define ATTACH_UPROBE_MULTI 48
#define MULTI_ON_RETURN     1
#define NR_URETPROBE        335

struct multi_link_attributes {
    uint32_t program_fd, target_fd, attach_type, flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, multi_flags, pid, unused;
};

static int create_multi_link(int program_fd, const char *path, const struct uprobe_request *request)
{
    struct multi_link_attributes attributes = {
        .program_fd = (uint32_t)program_fd,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)request->offsets,
        .count = (uint32_t)request->count,
        .multi_flags = request->on_return ? MULTI_ON_RETURN : 0,
        .pid = (uint32_t)request->pid,
    };
    long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

    return fd < 0 ? -errno : (int)fd;
}

bool uprobes_have_multi_links(void)
{
    const struct bpf_insn do_nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                          {.code = BPF_JMP | BPF_EXIT}};
    struct bpf_prog_load_opts options = {.sz = sizeof(options),
                                         .expected_attach_type = ATTACH_UPROBE_MULTI};
    struct uprobe_request request = {.offsets = &(uint64_t){0}, .count = 1};
    int fd = bpf_support_allows_hook("uprobe_multi")
                 ? bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", do_nothing, 2, &options)
                 : -1;

    if (fd < 0)
        return false;

    /* A folder takes no probe, but only a kernel that knows these links gets as far as that. */
    bool known = create_multi_link(fd, "/", &request) == -EBADF;

    /* At first they saw only one thread of a process. The mend also refuses a negative ID. */
    request.pid = -1;

    bool mended = create_multi_link(fd, "/", &request) == -EINVAL;

    close(fd);
    return known && mended;
}

void uprobes_prepare_for_multi_links(struct bpf_program *program)
{
    bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

int uprobes_attach(struct uprobes *uprobes, const struct uprobe_request *request)
{
    size_t link_count = request->multi_link ? MIN(request->count, 1) : request->count;
    char path[32];

    text_format(path, sizeof(path), "/proc/self/fd/%d", request->file_fd);
    for (size_t i = 0; i < link_count; i++) {
        struct uprobe_link *link = ARRAY_ADD(&uprobes->links, MAX_LINKS, (struct uprobe_link){0});

        if (!link)
            return -ENOSPC;
        if (request->multi_link)
            link->fd = create_multi_link(bpf_program__fd(request->program), path, request);
        else if (!(link->link =
                       bpf_program__attach_uprobe(request->program, request->on_return,
                                                  request->pid, path, request->offsets[i])))
            link->fd = -errno;
        if (link->fd < 0) {
            uprobes->links.count--;
            return link->fd;
        }
    }
    return 0;
}

static void *close_link(void *context)
{
    struct uprobe_link *link = context;

    if (link->link)
        bpf_link__destroy(link->link);
    else
        close(link->fd);
    return NULL;
}

void uprobes_detach_both(struct uprobes *first, struct uprobes *second)
{
    struct uprobes *const both[] = {first, second};
    pthread_t threads[2 * MAX_LINKS];
    size_t count = 0;

    /* The kernel removes plain links one at a time anyway, so the newest go first. */
    for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
        for (size_t j = both[i]->links.count; j-- > 0;) {
            struct uprobe_link *link = &both[i]->links.items[j];

            if (link->link || pthread_create(&threads[count], NULL, close_link, link))
                close_link(link);
            else
                count++;
        }
    }
    while (count)
        pthread_join(threads[--count], NULL);
    free(first->links.items);
    free(second->links.items);
    *first = *second = (struct uprobes){0};
}

void uprobes_detach(struct uprobes *uprobes)
{
    uprobes_detach_both(uprobes, &(struct uprobes){0});
}

#if defined(__x86_64__)

static void exit_with_success(int signal_number)
{
    (void)signal_number;
    _exit(0);
}

/* Outside a probe the call fails or raises SIGILL, unless a filter answers first. */
static void call_behind_filter(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NR_URETPROBE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {ARRAY_SIZE(rules), rules};

    signal(SIGILL, exit_with_success);
    _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) ||
          (syscall(NR_URETPROBE) < 0 && errno == EDOM));
}

static bool kernel_may_have_call(void)
{
    struct utsname system;
    char *end;

    if (uname(&system))
        return true;

    long major = strtol(system.release, &end, 10);

    /* Enterprise Linux brings newer features to old version numbers. */
    return major * 1000 + strtol(end + 1, NULL, 10) >= 6011 || strstr(system.release, ".el");
}

bool uprobes_returns_pass_seccomp(void)
{
    int status;

    if (!kernel_may_have_call())
        return true;

    pid_t child = fork();

    if (child == 0)
        call_behind_filter();
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

#else

bool uprobes_returns_pass_seccomp(void)
{
    return true;
}

#endif
