#include "base/units.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* Reads a plain decimal number: no sign, exponent or hex. Returns what follows, or NULL. */
static const char *parse_decimal(const char *text, double *value)
{
    size_t length = strspn(text, "0123456789.");
    char *end;

    *value = strtod(text, &end);
    if (length == 0 || length > 19 || end != text + length)
        return NULL;
    return end + (*end == ' ');
}

int parse_duration(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},     {"ms", 1e-3}, {"s", 1},    {"m", 60},
                 {"min", 60}, {"h", 3600},  {"d", 86400}};
    double value;
    const char *unit = parse_decimal(text, &value);

    for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++) {
        if (strcmp(unit, units[i].name) == 0 && value * units[i].seconds < 1e10) {
            *seconds = value * units[i].seconds;
            return 0;
        }
    }
    return -EINVAL;
}

int parse_size(const char *text, double *bytes)
{
    static const char prefixes[] = "kKmMgGtT";
    double value;
    const char *unit = parse_decimal(text, &value);

    if (!unit)
        return -EINVAL;

    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;

    if (prefix) {
        value = ldexp(value, 10 * (int)((prefix - prefixes) / 2 + 1));
        unit += unit[1] == 'i' ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || value >= 0x1p62)
        return -EINVAL;
    *bytes = value;
    return 0;
}

static struct quantity scaled(double value, double base, const char *const units[], size_t count)
{
    struct quantity out = {"unknown"};
    size_t unit = 0;

    if (!isfinite(value))
        return out;
    for (; fabs(value) >= 999.5 && unit + 1 < count; unit++)
        value /= base;
    text_format(out.text, sizeof(out.text), "%.*f%s", unit && fabs(value) < 99.95, value,
                units[unit]);
    return out;
}

struct quantity format_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};

    return scaled(bytes, 1024, units, ARRAY_SIZE(units));
}

struct quantity format_count(double count)
{
    static const char *const units[] = {"", "k", "M", "G"};

    return scaled(count, 1000, units, ARRAY_SIZE(units));
}

struct quantity format_rate(double bytes_per_second)
{
    struct quantity out = format_bytes(bytes_per_second * 3600);

    if (isfinite(bytes_per_second))
        text_append(out.text, sizeof(out.text), "/h");
    return out;
}

struct quantity format_duration(double seconds)
{
    struct quantity out = {"unknown"};
    double hours = seconds / 3600;

    if (!isfinite(seconds))
        return out;
    if (seconds < 99.5)
        text_format(out.text, sizeof(out.text), "%.0f s", seconds);
    else if (seconds < 99.5 * 60)
        text_format(out.text, sizeof(out.text), "%.0f min", seconds / 60);
    else if (hours < 48)
        text_format(out.text, sizeof(out.text), "%.*f h", hours < 9.95, hours);
    else
        text_format(out.text, sizeof(out.text), "%.0f days", hours / 24);
    return out;
}
