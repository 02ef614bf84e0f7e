#include "base/interrupter.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INTERRUPTION SIGURG /* Which does nothing by default */
#define PERIOD_NS    1000000

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

void interrupter_open(struct interrupter *interrupter)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = INTERRUPTION,
                             ._sigev_un._tid = (pid_t)syscall(SYS_gettid)};
    sigset_t set;

    sigaction(INTERRUPTION, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
              NULL);
    sigemptyset(&set);
    sigaddset(&set, INTERRUPTION);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    interrupter->is_open = timer_create(CLOCK_MONOTONIC, &event, &interrupter->timer) == 0;
}

void interrupter_set(struct interrupter *interrupter, bool is_on)
{
    const struct timespec period = {0, is_on ? PERIOD_NS : 0};

    if (interrupter->is_open)
        timer_settime(interrupter->timer, 0, &(struct itimerspec){period, period}, NULL);
}

void interrupter_close(struct interrupter *interrupter)
{
    if (interrupter->is_open)
        timer_delete(interrupter->timer);
    interrupter->is_open = false;
}
