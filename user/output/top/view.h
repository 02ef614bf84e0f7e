/* The state of `top`'s screen, which its drawing and its keys share. Private to this folder. */
#pragma once

#include "output/terminal.h"
#include "output/top.h"
#include "output/top/rows.h"

struct top {
    void *screen;
    struct terminal terminal;
    struct snapshot *snapshot;
    const char *origin;
    struct top_query query;
    struct top_row *rows;
    size_t row_count;
    size_t selected;
    bool moved;   /* The user has chosen a row, so the selection follows it through re-sorting */
    bool editing; /* The filter */
    char message[256];
    char *text; /* Shown in place of the rows */
    size_t first_line;
};

static inline const struct top_row *selected_row(const struct top *top)
{
    return top->selected < top->row_count ? &top->rows[top->selected] : NULL;
}

void top_draw(const struct top *top);
