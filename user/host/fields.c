#include "host/fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *field_text(const char *text, const char *key)
{
    size_t length = strlen(key);

    for (const char *at = strstr(text, key); at; at = strstr(at + 1, key)) {
        size_t blanks = strspn(at + length, " \t");

        if (blanks && (at == text || at[-1] == '\n'))
            return at + length + blanks;
    }
    return NULL;
}

double field_number(const char *text, const char *key)
{
    const char *value = field_text(text, key);
    char *end;

    if (!value || *value < '0' || *value > '9')
        return NAN;

    double number = (double)strtoull(value, &end, 10);

    return strncmp(end, " kB", 3) == 0 ? number * 1024 : number;
}

double field_number_or_zero(const char *text, const char *key)
{
    return fmax(field_number(text, key), 0);
}
