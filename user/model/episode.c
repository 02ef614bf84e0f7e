#include "model/episode.h"

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[OUTCOME_COUNT] = {"ongoing", "stopped", "exited", "oom_killed"};

    return names[outcome];
}
