#include "output/exposition.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

#define NUMBER_SIZE 32

char *labels_add(char *labels, size_t size, const char *name, const char *value)
{
    char safe[256];
    char *end = labels + strlen(labels);

    text_escape(safe, sizeof(safe), value);
    if ((size_t)(end - labels) + strlen(name) + 2 * strlen(safe) + sizeof(",=\"\"") > size)
        return labels;
    if (end > labels)
        *end++ = ',';
    end = stpcpy(stpcpy(end, name), "=\"");
    for (const char *at = safe; *at; at++) {
        if (*at == '"' || *at == '\\')
            *end++ = '\\';
        *end++ = *at;
    }
    stpcpy(end, "\"");
    return labels;
}

static void put(struct exposition *out, const char *text)
{
    out->failed |= fputs_unlocked(text, out->file) == EOF;
}

void exposition_family(struct exposition *out, const char *name, const char *help)
{
    out->name = name;
    out->help = help;
}

/* Nearly all values are whole, and printf would take most of a scrape's time. */
static const char *number_text(char text[NUMBER_SIZE], double value)
{
    char *at = text + NUMBER_SIZE - 1;

    if (value < 0 || value >= 0x1p62 || value != floor(value))
        return text_format(text, NUMBER_SIZE, "%.13g", value);
    *at = '\0';
    for (uint64_t rest = (uint64_t)value; rest || !*at; rest /= 10)
        *--at = (char)('0' + rest % 10);
    return at;
}

void exposition_sample(struct exposition *out, const char *labels, const char *more_labels,
                       double value)
{
    bool labelled = *labels || *more_labels;
    char text[NUMBER_SIZE];

    if (!isfinite(value))
        return;
    if (out->help)
        out->failed |=
            0 > fprintf(out->file, "# HELP %s %s\n# TYPE %s %s\n", out->name, out->help, out->name,
                        text_ends_with(out->name, "_total") ? "counter" : "gauge");
    out->help = NULL;
    put(out, out->name);
    put(out, labelled ? "{" : "");
    put(out, labels);
    put(out, *labels && *more_labels ? "," : "");
    put(out, more_labels);
    put(out, labelled ? "} " : " ");
    put(out, number_text(text, value));
    put(out, "\n");
}
