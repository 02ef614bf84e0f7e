/* Decides what each column of a table is for, or says which option would settle it. */
#pragma once

#include "import/layout.h"

#define NO_COLUMN ((size_t)-1)
#define MAX_KEYS  4

struct measure {
    size_t column;
    double unit_bytes; /* For cells without a unit of their own; 0 if they must have one */
};

struct column_roles {
    size_t time_column; /* NO_COLUMN: the rows are counted */
    size_t date_column; /* Where the date stands apart from the time of day */
    double unit_seconds;
    size_t limit_column;
    bool gpus_take_turns; /* nvidia-smi, with nothing to say which GPU a row is of */
    size_t key_count;
    size_t keys[MAX_KEYS];
    size_t measure_count;
    struct measure measures[MAX_COLUMNS];
};

/* Also sets the recording's `by_step`. */
int column_roles_choose(struct reader *reader, const struct table_layout *layout,
                        struct column_roles *roles);
