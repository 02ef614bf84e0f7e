/* Numbers and units as they stand in cells and headers. */
#include <math.h>
#include <stdlib.h>

#include "import/cells.h"

/* Passes a space, which spreadsheets also write as a no-break one. */
static const char *after_space(const char *text)
{
    if (*text != '\xc2' && *text != '\xe2')
        return text + (*text == ' ' || *text == '\xa0');
    return text + (text_starts_with(text, "\u00a0") ? 2 : text_starts_with(text, "\u202f") ? 3 : 0);
}

/* Where the next three digits are, if a thousands separator stands here; or NULL. */
static const char *next_group(const char *text, char decimal_mark)
{
    bool is_mark = (*text == '.' || *text == ',') && *text != decimal_mark;
    const char *group = is_mark || *text == '\'' || *text == '_' ? text + 1 : after_space(text);

    return digits_at(group) == 3 ? group : NULL;
}

static const char *add_digits(const char *at, double *number)
{
    while (text_is_digit(*at))
        *number = *number * 10 + (*at++ - '0');
    return at;
}

const char *number_parse(const char *text, char decimal_mark, double *value)
{
    const char *first = text + (*text == '-' || *text == '+'), *next;
    double number = 0, power = 0;
    const char *at = add_digits(first, &number);

    if (at == first && !(*at == decimal_mark && text_is_digit(at[1])))
        return NULL;
    for (bool may_group = at - first <= 3; may_group && (next = next_group(at, decimal_mark));)
        at = add_digits(next, &number);
    if (*at == decimal_mark) {
        power = -(double)digits_at(at + 1);
        at = add_digits(at + 1, &number);
    }
    if ((*at == 'e' || *at == 'E') && text_is_digit(at[1 + (at[1] == '-' || at[1] == '+')]))
        power += (double)strtol(at + 1, (char **)&at, 10);
    number = power == 0 ? number : power < 0 ? number / pow(10, -power) : number * pow(10, power);
    *value = *text == '-' ? -number : number;
    while ((next = after_space(at)) > at)
        at = next;
    return at;
}

double number_alone(const char *text)
{
    double value;
    const char *end = number_parse(text, '.', &value);

    return end && !*end ? value : NAN;
}

char number_decimal_mark(const char *text)
{
    double value;
    const char *as_point = number_parse(text, '.', &value), *mark = strpbrk(text, ".,");
    const char *as_comma = number_parse(text, ',', &value);

    if (as_point != as_comma)
        return !as_comma || (as_point && as_point > as_comma) ? '.' : ',';
    return (char)(!as_point || !mark || mark >= as_point ? 0 : *text == '0' ? *mark : '?');
}

double unit_bytes(const char *word)
{
    static const char letters[] = "kmgt";
    static const char *const prefixes[] = {"kilo", "mega", "giga", "tera",
                                           "kibi", "mebi", "gibi", "tebi"};
    const char *letter = *word ? strchr(letters, *word | 0x20) : NULL;
    double bytes = 1;

    if (letter) {
        size_t power = (size_t)(letter - letters);

        bytes = (double)(KIB << 10 * power);
        if (!strncasecmp(word, prefixes[power], 4) || !strncasecmp(word, prefixes[power + 4], 4))
            word += 4;
        else
            word += (word[1] | 0x20) == 'i' ? 2 : 1;
        if (!*word)
            return bytes;
    }
    return !strcasecmp(word, "b") || !strcasecmp(word, "bytes") || !strcasecmp(word, "byte") ? bytes
                                                                                             : 0;
}

struct amount amount_parse(const char *text, char decimal_mark)
{
    struct amount amount = {.limit_bytes = NAN};
    const char *unit = amount.unit = number_parse(text, decimal_mark, &amount.number);
    const char *rest = unit ? strchr(unit, '/') : NULL;
    char word[12];
    double limit;

    if (!rest) {
        amount.unit_bytes = unit ? unit_bytes(unit) : 0;
    } else if ((rest = number_parse(rest + 1 + strspn(rest + 1, " "), decimal_mark, &limit)) &&
               unit_bytes(rest) > 0) {
        text_copy_part(word, sizeof(word), unit, strpbrk(unit, " /"));
        amount.unit_bytes = unit_bytes(*word ? word : rest);
        amount.limit_bytes = limit * unit_bytes(rest);
    }
    return amount;
}

double unit_seconds(const char *word)
{
    static const struct {
        const char *words[5];
        double seconds;
    } units[] = {
        {{"s", "sec", "secs", "second", "seconds"}, 1},
        {{"ms", "msec", "millis", "millisecond", "milliseconds"}, 1e-3},
        {{"us", "µs", "usec", "micros", "microseconds"}, 1e-6},
        {{"ns", "nsec", "nanos", "nanosecond", "nanoseconds"}, 1e-9},
        {{"m", "min", "mins", "minute", "minutes"}, 60},
        {{"h", "hr", "hrs", "hour", "hours"}, 3600},
        {{"d", "day", "days"}, 86400},
    };

    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        for (size_t j = 0; j < ARRAY_SIZE(units[i].words) && units[i].words[j]; j++)
            if (strcasecmp(word, units[i].words[j]) == 0)
                return units[i].seconds;
    return 0;
}
