/* What the user has settled about a log. Zero leaves each thing to the file. */
#pragma once

#include <stdbool.h>

enum date_order { DATE_ORDER_UNKNOWN, DATE_ORDER_DAY_FIRST, DATE_ORDER_MONTH_FIRST };

struct import_options {
    const char *column; /* A name, or a number from 1 */
    const char *time_column;
    double unit_bytes;
    double time_unit_seconds;
    bool by_step;
    char decimal_mark;
    enum date_order date_order;
};
