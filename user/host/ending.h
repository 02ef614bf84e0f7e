/* How a process ended. */
#pragma once

#include "model/summary.h"

/* Once `pidfd` can be read. A child of ours is left for its reaping. */
struct ending ending_read(pid_t pid, int pidfd);
