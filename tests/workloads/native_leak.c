/*
 * native_leak HOW LEAK_BYTES CHURN_BYTES [LIMIT]
 *
 * In each step one function fills and frees ten blocks, and then another keeps one, which it gets
 * in the way that HOW names. The churn comes first, so it is the first to touch nearly every page.
 * With LIMIT only that many blocks are kept, and it prints "ready" once it has them.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE         __attribute__((noinline))
#define STEP_NANOSECONDS 20000000
#define MAX_KEPT         (1 << 20)
#define ANONYMOUS_MEMORY PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0

static const char *how;
static size_t leak_bytes, churn_bytes, limit = MAX_KEPT;
static char *volatile kept[MAX_KEPT];
static char *volatile scratch;

SEPARATE static void *checked_malloc(size_t bytes)
{
    void *block = malloc(bytes);

    if (!block)
        abort();
    return block;
}

static int is(const char *way)
{
    return strcmp(how, way) == 0;
}

SEPARATE static void churn(void)
{
    for (int i = 0; i < 10; i++) {
        scratch = is("wrapped") ? checked_malloc(churn_bytes) : malloc(churn_bytes);
        memset(scratch, 1, churn_bytes);
        free(scratch);
    }
}

/* Grows a mapping and moves it, as the kernel does whenever something is in its way. */
SEPARATE static void *move(void *old, size_t old_bytes, size_t bytes)
{
    static char *next;

    if (!next)
        next = mmap(NULL, 1UL << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    next += bytes;
    return mremap(old, old_bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, next); /* site: move */
}

/* One buffer that grows. Returns its new end. */
SEPARATE static void *extend(size_t step)
{
    static char *buffer;

    if (is("realloc"))
        buffer = realloc(buffer, (step + 1) * leak_bytes); /* site: realloc */
    else if (!buffer)
        buffer = mmap(NULL, is("touch") ? 1UL << 28 : leak_bytes, ANONYMOUS_MEMORY);
    else if (is("mremap"))
        buffer = mremap(buffer, step * leak_bytes, (step + 1) * leak_bytes, 1); /* site: mremap */
    else if (is("move"))
        buffer = move(buffer, step * leak_bytes, (step + 1) * leak_bytes);
    return buffer + step * leak_bytes;
}

SEPARATE static char *leak(size_t step)
{
    void *block = NULL;

    if (is("realloc") || is("mremap") || is("move") || is("touch"))
        block = extend(step);
    else if (is("calloc"))
        block = calloc(1, leak_bytes); /* site: calloc */
    else if (is("aligned_alloc"))
        block = aligned_alloc(64, leak_bytes); /* site: aligned_alloc */
    else if (is("posix_memalign"))
        scratch = posix_memalign(&block, 64, leak_bytes) ? NULL : block; /* site: posix_memalign */
    else if (is("mmap"))
        block = mmap(NULL, leak_bytes, ANONYMOUS_MEMORY); /* site: mmap */
    else if (is("wrapped"))
        block = checked_malloc(leak_bytes); /* site: wrapped */
    else
        block = malloc(leak_bytes); /* site: malloc thread seccomp */
    if (!block)
        abort();
    memset(block, 2, leak_bytes); /* site: touch */
    return block;
}

/* Keeps to the clock, so that the rate holds on a busy machine. */
static void await_next_step(void)
{
    static struct timespec due;

    if (!due.tv_sec)
        clock_gettime(CLOCK_MONOTONIC, &due);
    due.tv_sec += (due.tv_nsec + STEP_NANOSECONDS) / 1000000000;
    due.tv_nsec = (due.tv_nsec + STEP_NANOSECONDS) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static void *run(void *unused)
{
    /* Small blocks come many to a step, or they would add up to nothing. */
    size_t per_pause = leak_bytes < 1024 ? 8 : 1;

    for (size_t step = 0;; step++) {
        churn();

        char *block = leak(step), *oldest = kept[step % limit];

        if (oldest && is("mmap"))
            munmap(oldest, leak_bytes);
        else
            free(oldest);
        kept[step % limit] = block;
        if (step == (limit < MAX_KEPT ? limit : 0) && (puts("ready") < 0 || fflush(stdout)))
            return unused;
        if (step % per_pause == 0 && (limit == MAX_KEPT || step > limit))
            await_next_step();
    }
}

/* As a container's profile might: it kills for the system call that return probes make. */
static int forbid_return_probes(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 335, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc < 4)
        return 2;
    how = argv[1];
    leak_bytes = strtoul(argv[2], NULL, 10);
    churn_bytes = strtoul(argv[3], NULL, 10);
    if (argc > 4)
        limit = strtoul(argv[4], NULL, 10);
    if (!limit || limit > MAX_KEPT || (is("seccomp") && forbid_return_probes()))
        return 1;
    if (is("thread"))
        return pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL);
    return run(NULL) != NULL;
}
