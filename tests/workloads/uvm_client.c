/*
 * Plays a script against the stand-in UVM driver: uvm_client RELEASE WORD...
 * Addresses and lengths are in MiB. It fails if the driver's answer is not the expected one.
 *
 *   open PATH           init                reserve BASE LENGTH     free BASE
 *   map BASE LENGTH GPUS (a bit mask)       unmap|sparse BASE LENGTH GPU        drop GPU
 *   manage|unmanage|cover BASE LENGTH       touch LENGTH (shared host memory, as pinning makes)
 *   refused (the next call must fail)       sleep MILLISECONDS      await PATH
 *   create PATH         exec (runs the rest of the script in a new image)
 *   mark FILE (waits for a whole new line in FILE, and prints that line's index)
 *   repeat COUNT STRIDE ... end (adds STRIDE to every BASE each time round)
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../fakes/uvm_blocks.h"

#define ORIGIN 0x200000000000ULL

static char **next;
static long release;
static int device = -1;
static bool refused;
static __u64 shift;

static const char *word(void)
{
    if (!*next)
        errx(2, "the script ends too soon");
    return *next++;
}

static __u64 number(void)
{
    return strtoull(word(), NULL, 10);
}

static __u64 length(void)
{
    return number() << 20;
}

static __u64 base(void)
{
    return ORIGIN + shift + length();
}

static void name_gpu(__u8 uuid[16], __u64 gpu)
{
    memset(uuid, (int)(0x11 * (gpu + 1)), 16);
}

static void call(unsigned long command, void *block, __u32 *status)
{
    *status = refused ? 0 : 1; /* So that a driver that writes nothing is found out */
    if (ioctl(device, command, block))
        err(1, "ioctl %lu", command);
    if ((*status != 0) != refused)
        errx(1, "ioctl %lu gave status %#x", command, *status);
    refused = false;
}

#define CALL(command, block) call(command, &(block), &(block).status)

#define MAP(type)                                                                                  \
    do {                                                                                           \
        struct type block = {.base = from, .length = size};                                        \
        for (__u64 gpu = 0; gpu < 8; gpu++)                                                        \
            if (gpus >> gpu & 1)                                                                   \
                name_gpu(block.gpus[block.gpu_count++].uuid, gpu);                                 \
        CALL(UVM_MAP_CMD, block);                                                                  \
    } while (0)

static void map(void)
{
    __u64 from = base();
    __u64 size = length();
    __u64 gpus = number();

    if (release < 550)
        MAP(narrow_map_block);
    else
        MAP(wide_map_block);
}

static void unmap(unsigned long command)
{
    struct unmap_block block = {.base = base()};

    block.length = length();
    name_gpu(block.uuid, number());
    CALL(command, block);
}

static void free_range(void)
{
    /* A length of 4 GiB reads as a status of 0 to anyone who takes this for the short block. */
    struct range_block block = {.base = base(), .length = 1ULL << 32};
    struct short_free_block short_block = {.base = block.base};

    if (release < 590)
        CALL(UVM_FREE_CMD, block);
    else
        CALL(UVM_FREE_CMD, short_block);
}

static void map_memory(const char *how)
{
    __u64 from = base();
    __u64 size = length();
    void *address = (void *)from;
    bool failed;

    if (!strcmp(how, "manage"))
        failed = mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, device,
                      (off_t)from) != address;
    else if (!strcmp(how, "cover"))
        failed = mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
                 address;
    else
        failed = munmap(address, size);
    if (failed)
        err(1, "%s", how);
}

static long count_lines(const char *path)
{
    FILE *file = fopen(path, "re");
    long lines = 0;

    if (!file)
        err(1, "%s", path);
    for (int c; (c = getc_unlocked(file)) != EOF;)
        lines += c == '\n';
    fclose(file);
    return lines;
}

static void mark(const char *path)
{
    long before = count_lines(path);

    while (count_lines(path) < before + 2)
        usleep(100000);
    printf("%ld\n", before + 1);
    fflush(stdout);
}

static bool run_device_word(const char *what)
{
    if (!strcmp(what, "init")) {
        struct initialize_block block = {0};

        CALL(UVM_INITIALIZE_CMD, block);
    } else if (!strcmp(what, "reserve")) {
        struct range_block block = {.base = base()};

        block.length = length();
        CALL(UVM_RESERVE_CMD, block);
    } else if (!strcmp(what, "drop")) {
        struct unregister_block block;

        name_gpu(block.uuid, number());
        CALL(UVM_UNREGISTER_GPU_CMD, block);
    } else if (!strcmp(what, "map")) {
        map();
    } else if (!strcmp(what, "unmap") || !strcmp(what, "sparse")) {
        unmap(what[0] == 'u' ? UVM_UNMAP_CMD : UVM_SPARSE_CMD);
    } else if (!strcmp(what, "free")) {
        free_range();
    } else if (!strcmp(what, "manage") || !strcmp(what, "unmanage") || !strcmp(what, "cover")) {
        map_memory(what);
    } else {
        return false;
    }
    return true;
}

static void run_other_word(const char *what, char **argv)
{
    if (!strcmp(what, "open")) {
        if ((device = open(word(), O_RDWR | O_CLOEXEC)) < 0)
            err(1, "open");
    } else if (!strcmp(what, "touch")) {
        if (mmap(NULL, length(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE,
                 -1, 0) == MAP_FAILED)
            err(1, "touch");
    } else if (!strcmp(what, "refused")) {
        refused = true;
    } else if (!strcmp(what, "sleep")) {
        usleep((useconds_t)number() * 1000);
    } else if (!strcmp(what, "await")) {
        for (const char *path = word(); access(path, F_OK);)
            usleep(50000);
    } else if (!strcmp(what, "create")) {
        close(creat(word(), 0644));
    } else if (!strcmp(what, "mark")) {
        mark(word());
    } else if (!strcmp(what, "exec")) {
        next[-2] = argv[0];
        next[-1] = argv[1];
        execv("/proc/self/exe", next - 2);
        err(1, "exec");
    } else {
        errx(2, "unknown word %s", what);
    }
}

int main(int argc, char **argv)
{
    char **loop = NULL;
    __u64 rounds = 0;
    __u64 stride = 0;

    next = argv + (argc > 0);
    release = (long)number();
    while (*next) {
        const char *what = word();

        if (!strcmp(what, "repeat")) {
            rounds = number();
            stride = length();
            loop = next;
        } else if (!strcmp(what, "end") && loop) {
            shift = --rounds ? shift + stride : 0;
            next = rounds ? loop : next;
        } else if (!run_device_word(what)) {
            run_other_word(what, argv);
        }
    }
    return 0;
}
