/* Decides what each column is for, or says which option would settle it. */
#pragma once

#include "import/layout.h"

#define MAX_KEYS 4

/* Where no column says whose a row is, what begins a round of the subjects' rows. */
enum turns { TURNS_NONE, TURNS_BY_BLOCK, TURNS_BY_PAUSE, TURNS_BY_COUNT };

struct measure {
    size_t column;
    double unit_bytes; /* For cells without a unit of their own; 0 if they must have one */
};

struct column_roles {
    size_t time_column; /* NO_COLUMN: the samples are counted */
    size_t date_column; /* Where the date stands apart from the time of day */
    double unit_seconds;
    enum turns turns;
    size_t key_count;
    size_t keys[MAX_KEYS];
    size_t measure_count;
    struct measure measures[MAX_COLUMNS];
};

/* By number and name, or by number and first value. Printed lines have no fixed places. */
struct column_list {
    char text[400];
} list_columns(const struct layout *layout);

/* Also sets the recording's axis, and may set the layout's `limit_column`. */
int column_roles_choose(struct layout *layout, struct column_roles *roles);

/* Its steps, in order: time_column.c, subject_columns.c and memory_columns.c. */
size_t best_time_column(const struct layout *layout);
void choose_time_unit(const struct layout *layout, struct column_roles *roles);
void choose_keys(const struct layout *layout, struct column_roles *roles, bool nvidia_smi);
enum turns choose_turns(const struct layout *layout, const struct column_roles *roles,
                        bool of_gpus);
int choose_measures(struct layout *layout, struct column_roles *roles);
int choose_units(const struct layout *layout, struct column_roles *roles);
