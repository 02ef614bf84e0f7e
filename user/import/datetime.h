/* Dates and times of day, in the ways that `date`, loggers and spreadsheets write them. */
#pragma once

#include "import/options.h"

struct datetime {
    bool has_date;
    bool has_time;
    bool either_order;    /* Written like 01/02/2024: `month` and `day` are just as they stood */
    int year, month, day; /* `year` is 0 if it was left out */
    double seconds;       /* Into the day, less the zone's offset */
};

/* Reads the date, time of day or both that the text starts with. Returns what follows, or NULL. */
const char *datetime_read(const char *text, struct datetime *datetime);

/* True if the text holds nothing else. */
bool datetime_parse(const char *text, struct datetime *datetime);

/* Where the line's first time of day starts, with its date if it has one; NULL if there is none. */
char *datetime_find(char *line, struct datetime *datetime, char **end);

/* Turns one file's times into seconds. Starts as all zeros, but for a known `order`. */
struct calendar {
    enum date_order order;
    struct datetime first, last;
    double last_days; /* From `first` to `last` */
    double wrapped_seconds;
};

/*
 * Seconds since the first date's midnight. Without a date or a year, one passes whenever the time
 * wraps. -ERANGE if there is no such date; -EDOM if it matters whether the day is first.
 */
int calendar_seconds(struct calendar *calendar, const struct datetime *datetime, double *seconds);
