/*
 * Times readings of one process's GPU pool: pool_read PID
 * Each line has the microseconds of one after a pause, and of the one straight after it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "explain/native/server.h"
#include "explain/target/parser.h"
#include "explain/target/pool.h"
#include "host/proc.h"

#define READINGS     500
#define PAUSE_MICROS 10000

static double micros_of_reading(struct pool *pool, struct memory *memory)
{
    double began = clock_boot_seconds();

    pool_read(pool, memory);
    return 1e6 * (clock_boot_seconds() - began);
}

int main(int argc, char **argv)
{
    /* Symbols are looked up in a child, which is this program again. */
    if (argc == 2 && strcmp(argv[1], "parser-helper") == 0)
        parser_serve();

    pid_t pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    struct process_reading reading;
    struct target target = {0};
    struct parsers parsers = {0};
    struct pool pool = {0};
    char path[32];
    int fd = open(text_format(path, sizeof(path), "/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);

    if (fd < 0 || proc_read_process(pid, &reading) || target_open(&target, &reading, fd, &parsers))
        return 1;

    struct memory *memory = memory_new(fd, &target.regions, 64 * KIB);

    pool_search(&pool, &target, memory, true);
    for (int i = 0; i < READINGS && pool.reading.state == POOL_READ; i++) {
        usleep(PAUSE_MICROS);

        double cold = micros_of_reading(&pool, memory), warm = micros_of_reading(&pool, memory);

        printf("%.3f %.3f\n", cold, warm);
    }
    return pool.reading.state != POOL_READ;
}
