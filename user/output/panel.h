/*
 * A few lines that stay at the foot of a terminal, while a command's own output scrolls above
 * them untouched.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Zeroed is not shown. */
struct panel {
    int rows; /* Of the terminal */
    int height;
};

/* Shows `text`, whose lines each end in a newline. Returns false if the terminal is too short. */
bool panel_draw(struct panel *panel, FILE *out, const char *text);

/* Gives the whole terminal back. */
void panel_close(struct panel *panel, FILE *out);
