/*
 * Times one kind of operation, and prints the nanoseconds of its third fastest batch, since
 * whatever else a machine does can only slow a batch:
 *   operations getppid|read|mmap|fault|threaded_fault
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 161, PER_BATCH = 128, PAGE = 4096 };

static const char *kind;
static int zero;

static double now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double time_batch(volatile char *pages)
{
    int which = strstr(kind, "fault") ? 'f' : kind[0];
    double start = now_ns();
    char byte;

    for (size_t i = 0; i < PER_BATCH; i++) {
        if (which == 'f')
            pages[i * PAGE] = 1;
        else if (which == 'm')
            munmap(mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                   65536);
        else if (which == 'g')
            syscall(SYS_getppid);
        else if (read(zero, &byte, 1) != 1)
            err(1, "read");
    }
    return (now_ns() - start) / PER_BATCH;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void *time_batches(void *result)
{
    size_t bytes = (size_t)PER_BATCH * PAGE;
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double batches[BATCHES];

    madvise(pages, bytes, MADV_NOHUGEPAGE);
    for (int i = 0; i < BATCHES; i++) {
        batches[i] = time_batch(pages);
        madvise(pages, bytes, MADV_DONTNEED);
    }
    qsort(batches, BATCHES, sizeof(*batches), ascending);
    *(double *)result = batches[2];
    return NULL;
}

int main(int argc, char **argv)
{
    double results[2];
    pthread_t other;

    kind = argc == 2 ? argv[1] : "";
    zero = open("/dev/zero", O_RDONLY);

    int threaded = strcmp(kind, "threaded_fault") == 0;

    if (threaded && pthread_create(&other, NULL, time_batches, &results[1]))
        errx(1, "pthread_create");
    time_batches(&results[0]);
    if (threaded)
        pthread_join(other, NULL);
    printf("%.1f\n", threaded ? (results[0] + results[1]) / 2 : results[0]);
    return 0;
}
