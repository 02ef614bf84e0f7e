#include "base/clock.h"

static double read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_boot_seconds(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

double clock_wall_seconds(void)
{
    return read_clock(CLOCK_REALTIME);
}

double clock_thread_cpu_seconds(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

struct timespec timespec_from_seconds(double seconds)
{
    if (!(seconds > 0))
        return (struct timespec){0};

    time_t whole = (time_t)seconds;

    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

struct quantity format_wall_time(double wall_seconds)
{
    struct quantity out = {"unknown"};
    struct tm parts;

    if (!(wall_seconds >= 0 && wall_seconds < 1e11))
        return out;

    time_t whole = (time_t)wall_seconds;

    if (gmtime_r(&whole, &parts))
        strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}
