/* Time, in seconds. Everything that is judged uses the boot clock, which nobody can set. */
#pragma once

#include <time.h>

#include "base/units.h"

/* Since boot: the same for every process, and the clock of the kernel's process start times. */
double clock_boot_seconds(void);

/* Since 1970, for showing to people only. */
double clock_wall_seconds(void);

/* What the calling thread has used. */
double clock_thread_cpu_seconds(void);

struct timespec timespec_from_seconds(double seconds);

/* A signal cuts it short. */
void clock_pause(double seconds);

/*
 * "2025-03-01", "2025-03-01 14:00" or RFC 3339, in local time unless a zone is given; or a
 * duration, which means that long ago. Returns 0 or -EINVAL.
 */
int parse_wall_time(const char *text, double *wall_seconds);

/* RFC 3339, in UTC. */
struct quantity format_wall_time(double wall_seconds);
