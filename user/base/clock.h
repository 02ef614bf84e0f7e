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

/* RFC 3339, in UTC. */
struct quantity format_wall_time(double wall_seconds);
