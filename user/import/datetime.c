#include "import/datetime.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define DAY_SECONDS 86400
#define NEAR_DAYS   7 /* A log's second date is this near its first, which settles their order */

/* The parts of a date, before it is known which is which. */
struct date_parts {
    int numbers[3];
    int count;
    int named_month;
    bool year_first;
    bool dotted;
};

static const char *read_digits(const char *at, int *value)
{
    for (*value = 0; text_is_digit(*at) && *value < 100000; at++)
        *value = *value * 10 + (*at - '0');
    return at;
}

/* From the colon after the hours. Returns what follows, or NULL. */
static const char *read_clock(const char *at, int hours, struct datetime *datetime)
{
    int minutes, seconds = 0;
    const char *end = read_digits(at + 1, &minutes);

    if (end != at + 3 || minutes > 59)
        return NULL;
    if (*end == ':') {
        at = end;
        end = read_digits(at + 1, &seconds);
        if (end != at + 3 || seconds > 60)
            return NULL;
    }
    datetime->has_time = true;
    datetime->seconds = hours * 3600.0 + minutes * 60 + seconds;
    if ((*end == '.' || *end == ',') && text_is_digit(end[1])) {
        double worth = 1;

        for (end++; text_is_digit(*end); end++)
            datetime->seconds += (*end - '0') * (worth *= 0.1);
    }
    return end;
}

/* +01, +0100 or +01:00. */
static const char *read_offset(const char *at, struct datetime *datetime)
{
    int hours, minutes = 0;
    const char *end = read_digits(at + 1, &hours);

    if (end == at + 5) {
        minutes = hours % 100;
        hours /= 100;
    } else if (*end == ':') {
        end = read_digits(end + 1, &minutes);
    }
    datetime->seconds -= (*at == '-' ? -60.0 : 60.0) * (hours * 60 + minutes);
    return hours <= 14 && minutes < 60 ? end : NULL;
}

static int word_index(const char *word, const char *three_letter_words)
{
    for (int i = 0; three_letter_words[3 * i]; i++)
        if (strncasecmp(word, three_letter_words + 3 * i, 3) == 0)
            return i + 1;
    return 0;
}

/* A month, a weekday, AM or PM, an ordinal's ending, ISO's T, or after the time a zone's name. */
static const char *read_word(const char *at, struct date_parts *parts, struct datetime *datetime)
{
    size_t length = 0;

    while (isalpha((unsigned char)at[length]))
        length++;
    if (length == 1)
        return *at == 'T' || *at == 'Z' ? at + 1 : NULL;

    int month = word_index(at, "janfebmaraprmayjunjulaugsepoctnovdec");

    if (month) {
        parts->named_month = month;
    } else if (length == 2 && datetime->has_time && tolower((unsigned char)at[1]) == 'm') {
        datetime->seconds = fmod(datetime->seconds, DAY_SECONDS / 2.0) +
                            (tolower((unsigned char)*at) == 'p' ? DAY_SECONDS / 2.0 : 0);
    } else if (!word_index(at, "montuewedthufrisatsun") && !(length == 2 && parts->count) &&
               !(datetime->has_time && length <= 5 && isupper((unsigned char)*at))) {
        return NULL;
    }
    return at + length;
}

static const char *read_number(const char *at, struct date_parts *parts, struct datetime *datetime)
{
    int value;
    const char *end = read_digits(at, &value);

    if (*end == ':' && !datetime->has_time)
        return read_clock(end, value, datetime);
    if (parts->count == 3 || end - at > 4)
        return NULL;
    if (parts->count == 0) {
        parts->year_first = end - at == 4;
        parts->dotted = *end == '.';
    }
    parts->numbers[parts->count++] = value;
    return end;
}

static bool assemble_date(const struct date_parts *parts, struct datetime *date)
{
    const int *numbers = parts->numbers;

    if (parts->count == 0 && !parts->named_month)
        return date->has_time;
    if (parts->named_month) {
        /* Syslog leaves out the year. */
        if (parts->count != 2 && !(parts->count == 1 && date->has_time))
            return false;
        date->month = parts->named_month;
        date->day = numbers[parts->year_first];
        date->year = numbers[!parts->year_first];
    } else if (parts->count != 3) {
        return false;
    } else {
        date->year = numbers[parts->year_first ? 0 : 2];
        date->month = numbers[parts->year_first || parts->dotted];
        date->day = numbers[parts->year_first ? 2 : !parts->dotted];
        date->either_order = !parts->year_first && !parts->dotted;
    }
    date->year += date->year < 100 ? 2000 : 0;
    date->has_date = true;
    return date->year >= 1900 && MIN(date->month, date->day) >= 1 &&
           MIN(date->month, date->day) <= 12 && MAX(date->month, date->day) <= 31;
}

bool datetime_parse(const char *text, struct datetime *datetime)
{
    struct date_parts parts = {0};

    *datetime = (struct datetime){0};
    for (const char *at = text; *at;) {
        if (text_is_digit(*at))
            at = read_number(at, &parts, datetime);
        else if ((*at == '+' || *at == '-') && datetime->has_time && text_is_digit(at[1]))
            at = read_offset(at, datetime);
        else if (isalpha((unsigned char)*at))
            at = read_word(at, &parts, datetime);
        else
            at = strchr("-/ .,_[]", *at) ? at + 1 : NULL;
        if (!at)
            return false;
    }
    return assemble_date(&parts, datetime);
}

/* Days since a fixed day long ago, or NAN. */
static double day_number(const struct datetime *date, enum date_order order)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool swapped = date->either_order && order == DATE_ORDER_DAY_FIRST;
    int month = swapped ? date->day : date->month;
    int day = swapped ? date->month : date->day;
    int leap_year = date->year - (month <= 2); /* The last whose leap day has passed */
    int leap_days = leap_year / 4 - leap_year / 100 + leap_year / 400;

    if (month > 12 || day > before[month] - before[month - 1] + (month == 2))
        return NAN;
    return date->year * 365 + leap_days + before[month - 1] + day;
}

static double days_since_first(const struct calendar *calendar, const struct datetime *date,
                               enum date_order order)
{
    return day_number(date, order) - day_number(&calendar->first, order);
}

static int settle_order(struct calendar *calendar, const struct datetime *date, double *days)
{
    double by_day = days_since_first(calendar, date, DATE_ORDER_DAY_FIRST);
    double by_month = days_since_first(calendar, date, DATE_ORDER_MONTH_FIRST);
    bool day_first = isnan(by_month) || fabs(by_day) <= NEAR_DAYS;
    bool month_first = isnan(by_day) || fabs(by_month) <= NEAR_DAYS;

    *days = day_first && !isnan(by_day) ? by_day : by_month;
    if (by_day == by_month || isnan(*days))
        return 0;
    if (day_first == month_first)
        return -EDOM;
    calendar->order = day_first ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
    return 0;
}

int calendar_seconds(struct calendar *calendar, const struct datetime *datetime, double *seconds)
{
    double days;

    if (!datetime->has_date) {
        double change = datetime->seconds - calendar->last_seconds;

        if (calendar->first.has_time && fabs(change) > DAY_SECONDS / 2.0)
            calendar->wrapped_seconds -= copysign(DAY_SECONDS, change);
        calendar->first.has_time = true;
        calendar->last_seconds = datetime->seconds;
        *seconds = calendar->wrapped_seconds + datetime->seconds;
        return calendar->first.has_date ? -ERANGE : 0;
    }
    if (!calendar->first.has_date) {
        if (isnan(day_number(datetime, DATE_ORDER_DAY_FIRST)) &&
            isnan(day_number(datetime, DATE_ORDER_MONTH_FIRST)))
            return -ERANGE;
        calendar->first = *datetime;
    }
    if (calendar->order != DATE_ORDER_UNKNOWN || !datetime->either_order)
        days = days_since_first(calendar, datetime, calendar->order);
    else if (settle_order(calendar, datetime, &days))
        return -EDOM;
    *seconds = days * DAY_SECONDS + datetime->seconds;
    return isnan(days) ? -ERANGE : 0;
}
