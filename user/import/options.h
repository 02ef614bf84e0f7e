/* What the user has settled about a log. Zero leaves each thing to the file. */
#pragma once

#include <regex.h>
#include <stdbool.h>

enum date_order { DATE_ORDER_UNKNOWN, DATE_ORDER_DAY_FIRST, DATE_ORDER_MONTH_FIRST };

struct import_options {
    const char *format;     /* A tool's name, "table" or "printed" */
    const regex_t *pattern; /* Its first group is the memory figure */
    const char *column;     /* A name, or a number from 1 */
    const char *time_column;
    const char *subject_column;
    size_t subjects; /* How many take turns, where nothing names them */
    double unit_bytes;
    double time_unit_seconds;
    bool by_step;
    char decimal_mark;
    enum date_order date_order;
};
