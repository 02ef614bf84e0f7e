/*
 * Grows at a steady rate, in one of several ways: leaker HOW MIB_PER_SECOND SECONDS [OPTION]...
 * It keeps to the clock, so the rate holds on a busy machine.
 *
 *   -b MIB      first take this much, and hold it
 *   -c PATH     on SIGUSR1, save a checkpoint there
 *   -f PATH     the file or folder for `shm_files`, `shm_kept` and `page_cache`
 *   -g SECONDS  stop growing after this long
 *   -m          seem to be over 8 GiB, by mapping one file again and again
 *   -n NAME     the process's name
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP (256 * 1024)

static const char *path = "/dev/shm";
static const char *checkpoint_path;
static char *base;
static size_t base_bytes;
static size_t steps;

static char *map(size_t bytes, int flags, int fd)
{
    char *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);

    if (address == MAP_FAILED)
        err(1, "mmap");
    return address;
}

/* Kept from the optimizer, which would drop a write that nothing reads. */
static void fill(volatile char *memory, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += 4096)
        memory[i] = 1;
}

static void heap(void)
{
    static void *kept;

    for (int i = 0; i < 8; i++) {
        void **block = malloc(STEP / 8);

        if (!block)
            err(1, "malloc");
        fill((char *)block, STEP / 8);
        *block = kept;
        kept = block;
    }
}

static void mapping(void)
{
    fill(map(STEP, MAP_PRIVATE | MAP_ANONYMOUS, -1), STEP);
}

static void populate(void)
{
    map(STEP, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
}

static void read_in(void)
{
    int fd = open("/dev/zero", O_RDONLY);

    if (read(fd, map(STEP, MAP_PRIVATE | MAP_ANONYMOUS, -1), STEP) != STEP)
        err(1, "read");
    close(fd);
}

static void reserve(void)
{
    map(STEP, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static int write_file(const char *name, int flags)
{
    static char data[STEP];
    int fd = open(name, O_RDWR | flags, 0600);

    if (fd < 0 || write(fd, data, STEP) != STEP)
        err(1, "%s", name);
    return fd;
}

static void shm_files(void)
{
    char name[4096];

    snprintf(name, sizeof(name), "%s/leaker-%d-%zu", path, getpid(), steps);
    close(write_file(name, O_CREAT));
}

static void shm_kept(void)
{
    fill(map(STEP, MAP_SHARED, write_file(path, O_TMPFILE)), STEP);
}

/* Writes a file and maps it, so that the page cache and RssFile both grow. */
static void page_cache(void)
{
    int fd = write_file(path, O_TMPFILE);

    map(STEP, MAP_SHARED | MAP_POPULATE, fd);
    close(fd);
}

static void *hold_stack(void *unused)
{
    char stack[STEP];

    fill(stack, sizeof(stack));
    pause();
    return unused;
}

static void threads(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, hold_stack, NULL))
        errx(1, "pthread_create");
}

static int fork_child(void)
{
    pid_t pid = fork();

    if (pid < 0)
        err(1, "fork");
    return pid == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

static void carry_on_in_child(void)
{
    if (!fork_child())
        exit(wait(NULL) < 0);
}

static void processes(void)
{
    if (steps % 4 == 0 && fork_child()) {
        fill(map(4 * STEP, MAP_PRIVATE | MAP_ANONYMOUS, -1), 4 * STEP);
        pause();
    }
}

/* The child writes to what it inherited. */
static void copy_on_write(void)
{
    if (steps == 0)
        carry_on_in_child();
    if ((steps + 1) * STEP <= base_bytes)
        fill(base + steps * STEP, STEP);
}

/* The child's writes fault on the zero page, and copy nothing that it inherited. */
static void empty_faults(void)
{
    if (steps == 0)
        carry_on_in_child();

    volatile char *fresh = map(STEP, MAP_PRIVATE | MAP_ANONYMOUS, -1);

    for (size_t i = 0; i < STEP; i += 4096)
        fresh[i] = (char)(fresh[i] + 1);
    munmap((void *)fresh, STEP);
}

/* The parent's writes fault, and copy nothing, since its child has gone. */
static void rewrite(void)
{
    if (steps == 0 && fork_child())
        _exit(0);
    if ((steps + 1) * STEP <= base_bytes)
        fill(base + steps * STEP, STEP);
}

/* This and the next take no memory to speak of: four of them stand for a MiB. */
static void descriptors(void)
{
    if (open("/dev/null", O_RDONLY) < 0)
        err(1, "open");
}

/* Shared mappings are never merged with their neighbours. */
static void mappings(void)
{
    map(1, MAP_SHARED | MAP_ANONYMOUS, -1);
}

static void flat(void)
{
}

static const struct {
    const char *name;
    void (*step)(void);
} ways[] = {
    {"heap", heap},
    {"mapping", mapping},
    {"populate", populate},
    {"read", read_in},
    {"reserve", reserve},
    {"shm_files", shm_files},
    {"shm_kept", shm_kept},
    {"page_cache", page_cache},
    {"threads", threads},
    {"processes", processes},
    {"copy_on_write", copy_on_write},
    {"empty_faults", empty_faults},
    {"rewrite", rewrite},
    {"descriptors", descriptors},
    {"mappings", mappings},
    {"flat", flat},
};

/*
 * The kernel unmaps a file's pages when it reclaims them, and when compaction splits a large folio.
 * So these are locked, and read in one at a time, which keeps the folios small.
 */
static void seem_huge(void)
{
    const size_t bytes = 4 << 20;
    int fd = open(path, O_RDWR | O_TMPFILE, 0600);

    if (fd < 0 || ftruncate(fd, (off_t)bytes))
        err(1, "%s", path);

    char *first = map(bytes, MAP_SHARED, fd);

    if (madvise(first, bytes, MADV_RANDOM) || mlock(first, bytes))
        err(1, "%s", path);
    for (size_t mapped = 0; mapped < 9UL << 30; mapped += bytes)
        map(bytes, MAP_SHARED | MAP_POPULATE, fd);
}

static void save_checkpoint(int signal_number)
{
    (void)signal_number;
    close(creat(checkpoint_path, 0644));
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    double growing_seconds = 1e9;
    void (*step)(void) = NULL;

    for (int option; (option = getopt(argc, argv, "b:c:f:g:mn:")) != -1;) {
        if (option == 'b')
            base_bytes = strtoul(optarg, NULL, 10) << 20;
        else if (option == 'c')
            checkpoint_path = optarg;
        else if (option == 'f')
            path = optarg;
        else if (option == 'g')
            growing_seconds = strtod(optarg, NULL);
        else if (option == 'm')
            seem_huge();
        else if (option == 'n')
            prctl(PR_SET_NAME, optarg);
    }
    for (size_t i = 0; argc - optind == 3 && i < sizeof(ways) / sizeof(*ways); i++)
        if (strcmp(argv[optind], ways[i].name) == 0)
            step = ways[i].step;
    if (!step)
        errx(2, "usage: leaker HOW MIB_PER_SECOND SECONDS");
    if (checkpoint_path)
        signal(SIGUSR1, save_checkpoint);
    if (base_bytes) {
        base = map(base_bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        madvise(base, base_bytes, MADV_NOHUGEPAGE);
        fill(base, base_bytes);
    }

    double steps_per_second = strtod(argv[optind + 1], NULL) * (1 << 20) / STEP;
    double seconds = strtod(argv[optind + 2], NULL);
    double start = now();

    while (now() - start < seconds) {
        for (double age = MIN(now() - start, growing_seconds);
             (double)steps < age * steps_per_second; steps++)
            step();
        usleep(step == flat ? 200000 : 20000);
    }
    return 0;
}
