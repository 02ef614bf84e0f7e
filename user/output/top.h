/* The full-screen view. It owns the terminal from top_new() to top_free(). */
#pragma once

#include "model/explanation.h"
#include "model/snapshot.h"

struct top;

/* `origin` says whose verdicts these are. Returns NULL if the terminal cannot show it. */
struct top *top_new(const char *origin);
void top_free(struct top *top);

/* Takes a reference. */
void top_show(struct top *top, struct snapshot *snapshot);

/* One line at the foot, until the next key. */
void top_say(struct top *top, const char *message);

/* Shown in place of the rows, until the user goes back. */
void top_show_explanation(struct top *top, const struct explanation *explanation);

void top_resize(struct top *top);

struct top_wish {
    bool quit;
    pid_t explain; /* 0 for none */
};

/* Handles the keys that are waiting. */
struct top_wish top_read_keys(struct top *top);
