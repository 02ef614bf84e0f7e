/* The lines of `watch --json`. Each function returns a new reference. */
#pragma once

#include <jansson.h>

#include "model/summary.h"

json_t *watch_json_sample(const struct snapshot *snapshot, pid_t pid);

/* `explanation` is borrowed, and may be NULL. */
json_t *watch_json_summary(const struct summary *summary, json_t *explanation);
