/* `watch` for people: a live view on a terminal, a line a sample in a pipe, and the summary. */
#pragma once

#include "model/summary.h"
#include "output/panel.h"
#include "output/phrases.h"

/* Zeroed but for `out` and `pid` is new. */
struct watch_text {
    FILE *out;
    pid_t pid;
    struct panel panel;
    double previous_seconds;
    struct counters previous;
};

void watch_text_sample(struct watch_text *view, const struct snapshot *snapshot);
void watch_text_summary(struct watch_text *view, const struct summary *summary);
