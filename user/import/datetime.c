#include "import/datetime.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "import/cells.h"

#define DAY_SECONDS 86400.0
#define NEAR_DAYS   7 /* A log's second date is this near its first, which settles their order */
#define MONTHS      "janfebmaraprmayjunjulaugsepoctnovdec"
#define CAPITALS    "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ZONES                                                                                      \
    "Z UTC GMT BST WET WEST CET CEST EET EEST MSK IST CST CDT EST EDT MST MDT PST PDT JST KST "    \
    "HKT AEST AEDT NZST NZDT"

/* 2024-02-01, 20240201, 01.02.2024, or 01/02/2024 and 01/02, which may be either way round. */
static const char *read_numeric_date(const char *text, struct datetime *date)
{
    static const char *const formats[] = {"%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%m/%d", "%d/%m"};
    size_t digits = digits_at(text);
    bool year_first = digits == 4 || digits == 8;
    const char *end = NULL, *format;
    char copy[16] = "";
    struct tm tm;

    if (digits != 8 && (!text[digits] || !strchr("-/._", text[digits])))
        return NULL;
    for (size_t i = 0; i + 1 < sizeof(copy) && text[i]; i++)
        copy[i] = (char)(text[i] == '-' || text[i] == '.' || text[i] == '_' ? '/' : text[i]);
    for (size_t i = !year_first; !end && i < (year_first ? 1 : ARRAY_SIZE(formats)); i++) {
        tm = (struct tm){0};
        end = strptime(copy, format = digits == 8 ? "%Y%m%d" : formats[i], &tm);
        end = end && !text_is_digit(*end) && (digits != 8 || end == copy + 8) ? end : NULL;
    }
    if (!end || (year_first && tm.tm_year < 0))
        return NULL;
    date->either_order = !year_first && text[digits] != '.';

    bool swap = !year_first && (format[1] == 'd') == date->either_order;

    date->year = !strchr(format, 'Y') ? 0 : tm.tm_year + (tm.tm_year < 0 ? 3900 : 1900);
    date->month = swap ? tm.tm_mday : tm.tm_mon + 1;
    date->day = swap ? tm.tm_mon + 1 : tm.tm_mday;
    return date->year < 2200 ? text + (end - copy) : NULL;
}

/* Which of the three-letter names the text starts with, from 1. strptime's %b takes far longer. */
static int name_number(const char *text, const char *names)
{
    for (int i = 0; isalpha((unsigned char)*text) && names[3 * i]; i++)
        if ((*text | 0x20) == names[3 * i] && strncasecmp(text, names + 3 * i, 3) == 0)
            return i + 1;
    return 0;
}

/* The formats are tried on a copy with spaces for the month, the separators and the "th" of 5th. */
static const char *read_named_date(const char *text, struct datetime *date)
{
    const char *formats[] = {"%d %Y", "%Y %d", "%d"}, *name = text + digits_at(text);
    char copy[28] = "";

    name += name > text && name_number(name, MONTHS) == 0 ? strspn(name, "stndrh") : 0;
    name += strspn(name, "-/._ ");
    if (name > text + 6 || !(date->month = name_number(name, MONTHS)))
        return NULL;

    const char *name_end = name + strspn(name + 3, "abceghilmorstuy") + 3;

    for (size_t i = 0; i + 1 < sizeof(copy) && text[i]; i++)
        copy[i] = (char)(text_is_digit(text[i]) ||
                                 (text + i >= name_end && !strchr("-/._,stndrh", text[i]))
                             ? text[i]
                             : ' ');
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct tm tm = {.tm_year = -1900};
        const char *end = strptime(copy, formats[i], &tm);
        int year = tm.tm_year + 1900;
        size_t digits = digits_at(copy + strspn(copy, " "));

        /* In "Mar 11 09:12", 09 is not the year. */
        if (!end || text_is_digit(*end) || (*end == ':' && year < 100) || (digits == 4) != (i == 1))
            continue;
        date->year = year && year < 100 ? 2000 + year : year;
        date->day = tm.tm_mday;
        return MAX(text + (end - copy), name_end);
    }
    return NULL;
}

static const char *read_date(const char *text, struct datetime *date)
{
    const char *end = text_is_digit(*text) ? read_numeric_date(text, date) : NULL;

    end = end ?: read_named_date(text, date);
    date->has_date = end;
    return end;
}

/* The hours may pass 23, as an elapsed time's do. */
static const char *read_clock(const char *text, struct datetime *time)
{
    static const char *const formats[] = {":%M:%S", "時%M分%S秒", "时%M分%S秒", ":%M"};
    size_t digits = digits_at(text);
    const char *at = NULL, *next;
    struct tm tm = {0};

    if (!digits || digits > 5 || (text[digits] != ':' && text[digits] != formats[1][0]))
        return NULL;
    for (size_t i = 0; !at && i < ARRAY_SIZE(formats); i++)
        at = strptime(text + digits, formats[i], &tm);
    if (!at || text_is_digit(*at) || digits_at(text + digits + 1) == 1)
        return NULL;
    time->has_time = true;
    time->seconds = (double)strtol(text, NULL, 10) * 3600 + tm.tm_min * 60 + tm.tm_sec;
    if ((*at == '.' || *at == ',') && text_is_digit(at[1]) && at - text > 6)
        for (double worth = 1; text_is_digit(*++at);)
            time->seconds += (*at - '0') * (worth *= 0.1);
    next = at + (text_starts_with(at, "\u202f") ? 3 : *at == ' ');
    if ((!strncasecmp(next, "am", 2) || !strncasecmp(next, "pm", 2)) &&
        !isalnum((unsigned char)next[2])) {
        time->seconds = fmod(time->seconds, DAY_SECONDS / 2) + !!strchr("pP", *next) * 12 * 3600;
        at = next + 2;
    }
    return at;
}

/* A zone's name, its offset, and then the year, where `date` puts it. */
static const char *read_zone(const char *at, struct datetime *time, bool has_weekday)
{
    const char *next = at + (*at == ' ');
    size_t length = strspn(next, CAPITALS);
    bool year_follows = time->has_date && !time->year;
    struct tm tm = {0};
    char name[6] = "";

    memcpy(name, next, length < sizeof(name) ? length : 0);
    if (*name && !islower((unsigned char)next[length]) &&
        (word_in(name, ZONES) || (has_weekday && year_follows) || !next[length]))
        at = next + length;
    if (strchr("+-", at[*at == ' ']) && (next = strptime(at, "%z", &tm)) && !text_is_digit(*next)) {
        time->seconds -= (double)tm.tm_gmtoff;
        at = next;
    }
    next = year_follows && *at == ' ' ? strptime(at, " %Y", &tm) : NULL;
    if (!next || tm.tm_year < 70 || text_is_digit(*next) || (*next && !has_weekday))
        return at;
    time->year = tm.tm_year + 1900;
    return next;
}

const char *datetime_read(const char *text, struct datetime *datetime)
{
    struct tm tm;
    const char *at = *text == ' ' || *text == '[' ? text + strspn(text, " [") : text, *end;
    const char *weekday =
        name_number(at, "montuewedthufrisatsun") ? at + 3 + strspn(at + 3, "adenrsuy") : NULL;

    *datetime = (struct datetime){0};
    at = weekday ? weekday + strspn(weekday, ",. ") : at;
    if ((end = read_clock(at, datetime))) {
        struct datetime dated = *datetime;

        end = read_zone(end, datetime, false);
        at = *end == ' ' ? read_date(end + 1, &dated) : NULL;
        if (!at || !dated.year)
            return end;
        dated.seconds = datetime->seconds;
        *datetime = dated;
        return at;
    }
    if (!(at = read_date(at, datetime)))
        return NULL;
    if ((end = read_clock(at + strspn(at, " ,T_-:"), datetime)))
        return read_zone(end, datetime, weekday);
    /* As in the names of files: 2024-02-01_09-12-07 and 20240201-091207. */
    if (*at && strchr("_T-", *at) && strspn(at + 1, DIGITS "-") >= 6 &&
        (end = strptime(at + 1, at[3] == '-' ? "%H-%M-%S" : "%H%M%S", &tm))) {
        datetime->has_time = true;
        datetime->seconds = tm.tm_hour * 3600 + tm.tm_min * 60 + tm.tm_sec;
        return read_zone(end, datetime, false);
    }
    return datetime->year ? at : NULL;
}

bool datetime_parse(const char *text, struct datetime *datetime)
{
    const char *end = datetime_read(text, datetime);

    return end && !end[strspn(end, "] ")];
}

char *datetime_find(char *line, struct datetime *datetime, char **end)
{
    char *colon = line;

    while ((colon = strchr(colon, ':')) &&
           !(colon > line && text_is_digit(colon[-1]) && digits_at(colon + 1) == 2))
        colon++;
    if (!colon && digits_at(line) >= 4 && (*end = (char *)datetime_read(line, datetime)))
        return datetime->has_time ? line : NULL;
    for (char *at = colon ? colon - MIN(colon - line, 32) : NULL; at < colon; at++)
        if (isalnum((unsigned char)*at) && (at == line || !isalnum((unsigned char)at[-1])) &&
            (*end = (char *)datetime_read(at, datetime)) && *end > colon && datetime->has_time)
            return at;
    return NULL;
}

/* Days since 1970, or NAN. A date without a year is taken to be in a common one. */
static double day_number(const struct datetime *date, bool day_first)
{
    bool swapped = date->either_order && day_first;
    int month = (swapped ? date->day : date->month) - 1, day = swapped ? date->month : date->day;
    struct tm tm = {.tm_year = (date->year ?: 2001) - 1900, .tm_mon = month, .tm_mday = day};
    double days = (double)timegm(&tm) / DAY_SECONDS;

    return tm.tm_mon == month || (!date->year && month == 1) ? days : NAN;
}

/* Sets the days since the first date. False if it matters whether the day is first. */
static bool count_days(struct calendar *calendar, const struct datetime *date, double *days)
{
    double by_day = day_number(date, true) - day_number(&calendar->first, true);
    double by_month = day_number(date, false) - day_number(&calendar->first, false);
    bool day_first = isnan(by_month) || fabs(by_day) <= NEAR_DAYS;
    bool month_first = isnan(by_day) || fabs(by_month) <= NEAR_DAYS;

    if (!calendar->order && date->either_order && by_day != by_month &&
        !(isnan(by_day) && isnan(by_month))) {
        if (day_first == month_first)
            return false;
        calendar->order = day_first ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
    }
    *days = calendar->order == DATE_ORDER_DAY_FIRST ? by_day : by_month;
    return true;
}

int calendar_seconds(struct calendar *calendar, const struct datetime *datetime, double *seconds)
{
    const struct datetime *last = &calendar->last;
    bool is_first = !last->has_date && !last->has_time;
    double days = calendar->last_days, cycle = (datetime->has_date ? 365 : 1) * DAY_SECONDS;

    if (is_first)
        calendar->first = *datetime;
    if ((datetime->day != last->day || datetime->month != last->month ||
         datetime->year != last->year) &&
        !count_days(calendar, datetime, &days))
        return -EDOM;
    if (isnan(days) || datetime->has_date != calendar->first.has_date)
        return -ERANGE;

    double change = (days - calendar->last_days) * DAY_SECONDS + datetime->seconds - last->seconds;

    if (!is_first && !datetime->year && fabs(change) > cycle / 2)
        calendar->wrapped_seconds -= copysign(cycle, change);
    calendar->last = *datetime;
    calendar->last_days = days;
    *seconds = calendar->wrapped_seconds + days * DAY_SECONDS + datetime->seconds;
    return 0;
}
