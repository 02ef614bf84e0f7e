#include "output/exposition.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

#define NUMBER_SIZE   32
#define PIECE_SAMPLES 128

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

void exposition_flush(struct exposition *out)
{
    if (out->size)
        out->sink(out->context, out->piece, out->size);
    out->size = out->sample_count = 0;
}

void exposition_family(struct exposition *out, const char *name, const char *help)
{
    exposition_flush(out);
    out->name = name;
    out->name_length = strlen(name);
    out->help = help;
}

static void put_header(struct exposition *out)
{
    text_format(out->piece, sizeof(out->piece), "# HELP %s %s\n# TYPE %s %s\n", out->name,
                out->help, out->name, text_ends_with(out->name, "_total") ? "counter" : "gauge");
    out->size = strlen(out->piece);
    out->help = NULL;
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
    char text[NUMBER_SIZE];

    if (!isfinite(value))
        return;

    size_t length = strlen(labels), more_length = strlen(more_labels);
    size_t most = out->name_length + length + more_length + sizeof("{,} \n") + NUMBER_SIZE;

    if (out->help)
        put_header(out);
    if (out->sample_count == PIECE_SAMPLES || out->size + most > sizeof(out->piece))
        exposition_flush(out);

    char *end = mempcpy(out->piece + out->size, out->name, out->name_length);

    if (length || more_length) {
        *end++ = '{';
        end = mempcpy(end, labels, length);
        if (length && more_length)
            *end++ = ',';
        end = mempcpy(end, more_labels, more_length);
        *end++ = '}';
    }
    *end++ = ' ';
    end = stpcpy(end, number_text(text, value));
    *end++ = '\n';
    out->size = (size_t)(end - out->piece);
    out->sample_count++;
}
