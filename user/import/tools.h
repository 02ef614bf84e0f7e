/* The tools whose output is known: what each one's header, rows, columns and units are. */
#pragma once

#include "import/layout.h"

struct tool {
    const char *name;
    /* Patterns for what follows any time at a line's start. With no header, the usual holds. */
    const char *header, *row, *usual_header;
    const char *label;            /* The endings of the word that comes before a row's cells */
    const char *memory, *subject; /* Columns, by their last word: the first that is there counts */
    const char *figure;    /* The name of the memory column, where read_row() makes it a sum */
    const char *noise;     /* The first words of its other lines */
    double unit_bytes;     /* Of bare numbers; 0 if its options decide, or it has none */
    bool numbers_subjects; /* So a line without that number is no row */
    bool counts_down;
    bool on_device;
    bool spaced_cells; /* Such as "1GiB / 8GiB" */
    bool is_sysstat;   /* Each row has a time, and a blank line may begin another table */
    /* These may work out the cells of the memory, the limit and the subject. */
    void (*read_other_line)(struct layout *layout, const char *line);
    void (*read_row)(struct layout *layout);
};

extern const struct tool tools[]; /* The last has no name */

/* The column whose name ends in the earliest possible of these words, or NULL. */
struct column *tool_column(struct layout *layout, const char *words);
