#include "model/episode.h"

const char *const outcome_names[] = {"ongoing", "stopped", "exited", "oom_killed"};
