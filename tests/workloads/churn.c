/*
 * Comes and goes in the ways that are hard to follow: churn HOW ...
 *
 *   forks COUNT PAUSE_US     short-lived children, by fork and by vfork and exec
 *   reuse COUNT              the same few PIDs again and again; only in a PID namespace of its own
 *   at PID COMMAND...        runs a command with that PID; likewise
 *   threads COUNT            that many at once, each of which maps a page; then waits
 *   thread_exec COMMAND...   takes 64 MiB and, at the end of its input, execs from a second thread
 *   leader_exits             its first thread exits, and a second takes 64 MiB
 */
#include <err.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t all_started;

static void take(size_t bytes)
{
    if (mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) == MAP_FAILED)
        err(1, "mmap");
}

/* With a PID of 0, whichever comes next. */
static pid_t fork_as(pid_t pid)
{
    struct clone_args args = {.exit_signal = SIGCHLD, .set_tid = (__u64)&pid, .set_tid_size = 1};

    pid = pid ? (pid_t)syscall(SYS_clone3, &args, sizeof(args)) : fork();
    if (pid < 0)
        err(1, "fork");
    return pid;
}

static void come_and_go(long count, int reuse, useconds_t pause_us)
{
    for (long i = 0; i < count; i++) {
        pid_t pid;

        if (!reuse && i % 16 == 0) {
            if (posix_spawn(&pid, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL))
                errx(1, "posix_spawn");
        } else if (fork_as(reuse ? 20000 + (pid_t)(i % 7) : 0) == 0) {
            take(4096);
            _exit(0);
        }
        wait(NULL);
        if (pause_us)
            usleep(pause_us);
    }
}

static void *map_and_wait(void *unused)
{
    take(4096);
    pthread_barrier_wait(&all_started);
    pause();
    return unused;
}

static void *exec_at_end_of_input(void *argv)
{
    while (getchar() != EOF)
        continue;
    execv(*(char **)argv, argv);
    err(1, "exec");
}

static void *take_and_wait(void *unused)
{
    sleep(1);
    take(64 << 20);
    pause();
    return unused;
}

static void start_thread(void *(*function)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 16);
    if (pthread_create(&thread, &attributes, function, argument))
        errx(1, "pthread_create");
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

    if (!strcmp(how, "forks") || !strcmp(how, "reuse")) {
        come_and_go(count, how[0] == 'r', argc > 3 ? (useconds_t)strtol(argv[3], NULL, 10) : 0);
    } else if (!strcmp(how, "at") && argc > 3) {
        if (fork_as((pid_t)count) == 0)
            execv(argv[3], argv + 3);
        wait(NULL);
    } else if (!strcmp(how, "threads")) {
        pthread_barrier_init(&all_started, NULL, (unsigned int)count + 1);
        for (long i = 0; i < count; i++)
            start_thread(map_and_wait, NULL);
        pthread_barrier_wait(&all_started);
        puts("started");
        fflush(stdout);
        pause();
    } else if (!strcmp(how, "thread_exec") && argc > 2) {
        take(64 << 20);
        start_thread(exec_at_end_of_input, argv + 2);
        pause();
    } else if (!strcmp(how, "leader_exits")) {
        start_thread(take_and_wait, NULL);
        pthread_exit(NULL);
    } else {
        errx(2, "unknown way to churn");
    }
    return 0;
}
