/*
 * A node's worth of processes, each a job of its own: crowd COUNT LARGE [busy]
 * LARGE of them hold 20 MiB, and with `busy` those fault once a second, as working ones do.
 * It prints a line when all are there. They end with its input.
 */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void live(int large, int busy, int ready)
{
    char *memory = large ? mmap(NULL, 20 << 20, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)
                         : NULL;

    setsid();
    close(ready);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, large && busy ? 1000 : -1) == 0 &&
           memory) {
        madvise(memory, 4096, MADV_DONTNEED);
        *(volatile char *)memory = 1;
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    int ready[2];
    char byte;

    if (argc < 3 || pipe(ready))
        errx(2, "usage: crowd COUNT LARGE [busy]");

    long count = strtol(argv[1], NULL, 10);
    long large = strtol(argv[2], NULL, 10);

    for (long i = 0; i < count; i++) {
        pid_t pid = fork();

        if (pid < 0)
            err(1, "fork");
        if (pid == 0)
            live(i >= count - large, argc > 3, ready[1]);
    }
    close(ready[1]);
    if (read(ready[0], &byte, 1) == 0)
        puts("started");
    fflush(stdout);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
