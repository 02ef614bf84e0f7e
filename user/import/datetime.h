/* Dates and times of day, in the ways that loggers and spreadsheets write them. */
#pragma once

#include <stdbool.h>

#include "import/options.h"

struct datetime {
    bool has_date;
    bool has_time;
    bool either_order; /* Written like 01/02/2024: `month` and `day` are just as they stood */
    int year, month, day;
    double seconds; /* Into the day, less the zone's offset */
};

/* True if all of the text is a date, a time of day, or both. */
bool datetime_parse(const char *text, struct datetime *datetime);

/* Turns one file's times into seconds. Starts as all zeros, but for a known `order`. */
struct calendar {
    enum date_order order;
    struct datetime first;
    double last_seconds; /* Of times without a date */
    double wrapped_seconds;
};

/*
 * Seconds since the first date's midnight. Without dates, a day passes whenever the time wraps.
 * -ERANGE if there is no such date; -EDOM if the order of day and month matters and is not clear.
 */
int calendar_seconds(struct calendar *calendar, const struct datetime *datetime, double *seconds);
