#include "base/clock.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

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

void clock_pause(double seconds)
{
    const struct timespec pause = timespec_from_seconds(seconds);

    nanosleep(&pause, NULL);
}

int parse_wall_time(const char *text, double *wall_seconds)
{
    static const char *const clocks[] = {"T%H:%M:%S", " %H:%M:%S", "T%H:%M", " %H:%M", ""};
    struct tm parts = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    const char *zone = NULL;

    if (parse_duration(text, wall_seconds) == 0) {
        *wall_seconds = clock_wall_seconds() - *wall_seconds;
        return 0;
    }
    for (size_t i = 0; rest && !zone && i < ARRAY_SIZE(clocks); i++)
        zone = strptime(rest, clocks[i], &parts);
    if (zone && *zone == '.')
        zone += 1 + strspn(zone + 1, "0123456789");
    if (!zone || (*zone && (!(rest = strptime(zone, "%z", &parts)) || *rest)))
        return -EINVAL;

    long offset_seconds = parts.tm_gmtoff;

    *wall_seconds = (double)(*zone ? timegm(&parts) - offset_seconds : mktime(&parts));
    return 0;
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
