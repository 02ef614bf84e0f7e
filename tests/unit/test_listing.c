/* The probes leave a sleeping process out of a listing, until anything about it changes. */
#include "unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "host/proc.h"
#include "probe/probes.h"

#define BYTES        (64 << 20) /* Far more than per-CPU counters hide on one CPU */
#define DESCRIPTORS  23
#define WAIT_SECONDS 120

static struct probes *probes;
static double max_mappings;
static int ready[2], orders[2];
static char *memory;
static int terminal;

static struct {
    pid_t pid;
    struct process_reading reading; /* The latest */
    bool is_listed, has_gone;       /* By the last listing */
} sleeper;

static void take_reading(void *context, const struct process_reading *reading)
{
    (void)context;
    if (reading->id.pid != sleeper.pid)
        return;
    sleeper.reading = *reading;
    sleeper.is_listed = true;
}

static void take_exit(void *context, pid_t pid)
{
    (void)context;
    sleeper.has_gone |= pid == sleeper.pid;
}

static const struct process_reading *list(void)
{
    sleeper.is_listed = sleeper.has_gone = false;
    assert_int_equal(probes_list(probes, max_mappings, take_reading, take_exit, NULL), 0);
    return &sleeper.reading;
}

static void report(void)
{
    pid_t pid = getpid();

    if (write(ready[1], &pid, sizeof(pid)) < 0)
        _exit(1);
}

static void await_report(void)
{
    assert_int_equal(read(ready[0], &sleeper.pid, sizeof(pid_t)), sizeof(pid_t));
}

static void open_descriptors(void)
{
    for (int i = 0; i < DESCRIPTORS; i++)
        if (dup(ready[0]) < 0)
            _exit(1);
}

/* Sleeps between orders. */
static int obey(void *unused)
{
    char order = 0;

    (void)unused;
    alarm(2 * WAIT_SECONDS);
    for (report(); read(orders[0], &order, 1) == 1; report()) {
        if (order == 'o')
            open_descriptors();
        else if (order == 'n')
            prctl(PR_SET_NAME, "renamed");
        else if (order == 'u' && setuid(1234))
            break;
        else if (order == 'x')
            execlp("sleep", "sleep", "240", NULL);
    }
    _exit(0);
}

static void give(char order)
{
    assert_int_equal(write(orders[1], &order, 1), 1);
    if (order != 'x')
        await_report();
}

/* Lists until it sleeps and, if it `can_be_left_out`, is. Returns its reading. */
static struct process_reading settle(bool can_be_left_out)
{
    double deadline = clock_boot_seconds() + WAIT_SECONDS;
    struct proc_stat stat = {0};

    while (stat.state != 'S' || (can_be_left_out && sleeper.is_listed)) {
        assert_true(clock_boot_seconds() < deadline);
        usleep(1000);
        assert_int_equal(proc_read_stat(sleeper.pid, &stat), 0);
        list();
    }
    assert_int_equal(sleeper.reading.id.pid, sleeper.pid);
    return sleeper.reading;
}

/* `prepare` runs in the new process, and may be NULL. */
static struct process_reading start(void (*prepare)(void), bool can_be_left_out)
{
    if (!probes)
        skip();
    if (fork() == 0) {
        setsid();
        if (prepare)
            prepare();
        obey(NULL);
    }
    await_report();
    return settle(can_be_left_out);
}

static struct process_reading start_sharing(int flags, bool can_be_left_out)
{
    static char stack[1 << 18] __attribute__((aligned(16)));

    if (!probes)
        skip();
    assert_true(clone(obey, stack + sizeof(stack), flags | SIGCHLD, NULL) > 0);
    await_report();
    return settle(can_be_left_out);
}

static char *map(int flags, int fd)
{
    char *start = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, flags, fd, 0);

    assert_true(start != MAP_FAILED);
    return start;
}

static double descriptors_of(const struct process_reading *reading)
{
    return reading->gauges[GAUGE_DESCRIPTORS].used;
}

TEST(what_it_does_itself)
{
    struct process_reading before = start(NULL, true);

    give('o');
    assert_near(descriptors_of(list()), descriptors_of(&before) + DESCRIPTORS, 0);
    settle(true);
    give('n');
    assert_string_equal(list()->comm, "renamed");
    settle(true);
    give('u');
    assert_int_equal(list()->owner_uid, 1234);
}

TEST(an_exec)
{
    struct process_reading before = start(NULL, true);
    double deadline = clock_boot_seconds() + WAIT_SECONDS;

    give('x');
    while (list()->id.exec_id == before.id.exec_id)
        assert_true(clock_boot_seconds() < deadline && usleep(1000) == 0);
    assert_string_equal(settle(true).comm, "sleep");
}

TEST(its_death_is_told_once)
{
    start(NULL, true);
    assert_false(sleeper.has_gone);
    kill(sleeper.pid, SIGKILL);
    assert_int_equal(waitid(P_PID, (id_t)sleeper.pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    list();
    assert_true(sleeper.has_gone);
    list();
    assert_false(sleeper.has_gone);
}

TEST(writes_by_another_process)
{
    struct iovec span = {map(MAP_PRIVATE | MAP_ANONYMOUS, -1), BYTES};
    struct process_reading before = start(NULL, true);

    assert_int_equal(process_vm_writev(sleeper.pid, &span, 1, &span, 1, 0), BYTES);
    assert_near(list()->memory.anon_bytes - before.memory.anon_bytes, BYTES, 0.25);
    munmap(span.iov_base, BYTES);
}

static void fill_memory(void)
{
    memset(memory, 1, BYTES);
}

TEST(pages_that_are_taken_from_it)
{
    int file = memfd_create("taken", MFD_CLOEXEC);

    assert_int_equal(ftruncate(file, BYTES), 0);
    memory = map(MAP_SHARED, file);
    assert_near(start(fill_memory, true).memory.shmem_bytes, BYTES, 0.25);
    assert_int_equal(ftruncate(file, 0), 0);
    assert_true(list()->memory.shmem_bytes < BYTES / 4.0);
    munmap(memory, BYTES);
    close(file);
}

TEST(limits_that_another_process_sets)
{
    static const struct {
        __rlimit_resource_t resource;
        enum gauge_kind kind;
    } limits[] = {{RLIMIT_NOFILE, GAUGE_DESCRIPTORS},
                  {RLIMIT_AS, GAUGE_ADDRESS_SPACE},
                  {RLIMIT_DATA, GAUGE_DATA}};

    start(NULL, true);
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        assert_int_equal(prlimit(sleeper.pid, limits[i].resource, &(struct rlimit){307, 307}, NULL),
                         0);
        assert_near(list()->gauges[limits[i].kind].limit, 307, 0);
        settle(true);
    }
    max_mappings = 311;
    assert_near(list()->gauges[GAUGE_MAPPINGS].limit, 311, 0);
}

static void become_grandchild(void)
{
    if (fork() == 0)
        return;
    alarm(2 * WAIT_SECONDS);
    pause();
}

TEST(its_parents_death)
{
    pid_t parent = start(become_grandchild, true).parent_pid;

    assert_true(parent > 1 && parent != getpid());
    kill(parent, SIGKILL);
    assert_int_equal(waitpid(parent, NULL, 0), parent);
    assert_int_equal(list()->parent_pid, getpid());
}

TEST(mappings_by_one_who_shares_its_memory)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* They take such a process for the thread that made it */
#endif
    struct process_reading before = start_sharing(CLONE_VM, true);

    memory = map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    assert_near(list()->gauges[GAUGE_ADDRESS_SPACE].used - before.gauges[GAUGE_ADDRESS_SPACE].used,
                BYTES, 0.01);
    munmap(memory, BYTES);
}

TEST(opens_by_one_who_shares_its_descriptors)
{
    struct process_reading before = start_sharing(CLONE_FILES, false);

    open_descriptors();
    assert_near(descriptors_of(list()), descriptors_of(&before) + DESCRIPTORS, 0);
}

static void *obey_in_thread(void *unused)
{
    obey(unused);
    return NULL;
}

static void leave_it_to_a_thread(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, obey_in_thread, NULL))
        _exit(1);
    pause();
}

TEST(what_its_other_thread_does)
{
    struct process_reading before = start(leave_it_to_a_thread, false);

    give('o');
    assert_near(descriptors_of(list()), descriptors_of(&before) + DESCRIPTORS, 0);
}

static void take_terminal(void)
{
    signal(SIGHUP, SIG_IGN);
    ioctl(ioctl(terminal, TIOCGPTPEER, O_RDWR), TIOCSCTTY, 0);
    close(terminal);
}

TEST(a_hang_up_that_it_ignores)
{
    if ((terminal = posix_openpt(O_RDWR | O_NOCTTY)) < 0 || unlockpt(terminal))
        skip();
    assert_true(start(take_terminal, false).has_terminal);
    close(terminal);
    assert_false(list()->has_terminal);
}

static int open_pipes(void **state)
{
    (void)state;
    memset(&sleeper, 0, sizeof(sleeper));
    return pipe(ready) || pipe(orders);
}

static int end_sleeper(void **state)
{
    (void)state;
    if (sleeper.pid && kill(sleeper.pid, SIGKILL) == 0)
        waitpid(sleeper.pid, NULL, 0);
    return close(ready[0]) | close(ready[1]) | close(orders[0]) | close(orders[1]);
}

#define SLEEPER_TEST(name) cmocka_unit_test_setup_teardown(name, open_pipes, end_sleeper)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SLEEPER_TEST(what_it_does_itself),
        SLEEPER_TEST(an_exec),
        SLEEPER_TEST(its_death_is_told_once),
        SLEEPER_TEST(writes_by_another_process),
        SLEEPER_TEST(pages_that_are_taken_from_it),
        SLEEPER_TEST(limits_that_another_process_sets),
        SLEEPER_TEST(its_parents_death),
        SLEEPER_TEST(mappings_by_one_who_shares_its_memory),
        SLEEPER_TEST(opens_by_one_who_shares_its_descriptors),
        SLEEPER_TEST(what_its_other_thread_does),
        SLEEPER_TEST(a_hang_up_that_it_ignores),
    };
    char problem[256];

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    probes = probes_new(&(struct probes_options){.root_pid = getpid(), .max_processes = 64},
                        problem, sizeof(problem));
    if (!probes && (geteuid() == 0 || getenv("CI"))) {
        print_error("%s\n", problem);
        return 1;
    }

    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    probes_free(probes);
    return failures;
}
