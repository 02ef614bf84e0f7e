/*
 * busy_leak STEP_MICROSECONDS [leak] [ring]
 *
 * Allocates flat out. In each step it takes temporaries, which last until the step ends and are the
 * first to touch nearly every page. With "leak" it keeps 4 MB a second in blocks of their size.
 * With "ring" it also replaces as much in a cache that is full, and whose blocks last a minute.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SEPARATE          __attribute__((noinline))
#define BLOCK_BYTES       4000
#define RING_BLOCK_BYTES  1200
#define BLOCKS_PER_SECOND 1000
#define RING_BLOCKS       (60 * BLOCKS_PER_SECOND)
#define TEMPORARIES       200
#define MAX_SECONDS       120

static void *volatile temporaries[TEMPORARIES], *volatile ring[RING_BLOCKS], *volatile latest;

static double now_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

SEPARATE static void work_until(double seconds)
{
    do {
        latest = malloc(100);
        free(latest);
    } while (now_seconds() < seconds);
}

SEPARATE static void replace(size_t number)
{
    free(ring[number % RING_BLOCKS]);
    ring[number % RING_BLOCKS] = calloc(1, RING_BLOCK_BYTES);
}

SEPARATE static void leak(void)
{
    latest = calloc(1, BLOCK_BYTES); /* site: leak */
}

int main(int argc, char **argv)
{
    double step_seconds = argc > 1 ? strtod(argv[1], NULL) / 1e6 : 0;
    bool leaks = argc > 2 && strcmp(argv[2], "leak") == 0;
    bool has_ring = strcmp(argv[argc - 1], "ring") == 0;
    size_t number = 0;

    for (size_t i = 0; has_ring && i < RING_BLOCKS; i++)
        replace(i);
    if (puts("ready") < 0 || fflush(stdout))
        return 1;
    for (double began = now_seconds(); now_seconds() < began + MAX_SECONDS;) {
        for (size_t i = 0; i < TEMPORARIES; i++) {
            temporaries[i] = calloc(1, BLOCK_BYTES);
            work_until(now_seconds() + step_seconds / TEMPORARIES);
            for (; (double)number < BLOCKS_PER_SECOND * (now_seconds() - began); number++) {
                if (leaks)
                    leak();
                if (has_ring)
                    replace(number);
            }
        }
        for (size_t i = 0; i < TEMPORARIES; i++)
            free(temporaries[i]);
    }
    return 0;
}
