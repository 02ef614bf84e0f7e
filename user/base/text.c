#include "base/text.h"

#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

char *text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    memmove(out, text, length);
    out[length] = '\0';
    return out;
}

char *text_copy_part(char *out, size_t size, const char *start, const char *end)
{
    return text_copy(out, MIN(size, (size_t)(end - start) + 1), start);
}

char *text_format(char *out, size_t size, const char *format, ...)
{
    TEXT_FORMAT_ARGUMENTS(out, size, format);
    return out;
}

char *text_append(char *out, size_t size, const char *format, ...)
{
    size_t used = strnlen(out, size - 1);

    TEXT_FORMAT_ARGUMENTS(out + used, size - used, format);
    return out;
}

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool steers_layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code <= 0xdfff;

    return !control && !steers_layout && !surrogate && code <= 0x10ffff;
}

/* The length of the printable character at `text`, or 0 if there is none. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t shortest_form[] = {0, 0, 0x80, 0x800, 0x10000};

    if (text[0] < 0x80)
        return is_printable(text[0]);
    if (text[0] < 0xc0 || text[0] > 0xf7)
        return 0;

    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t code = text[0] & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= shortest_form[length] && is_printable(code) ? length : 0;
}

char *text_escape(char *out, size_t size, const char *text)
{
    const unsigned char *next = (const unsigned char *)text;
    size_t used = 0;

    while (*next) {
        if (*next >= ' ' && *next <= '~' && used + 1 < size) {
            out[used++] = (char)*next++;
            continue;
        }

        size_t length = printable_length(next);

        if (used + (length ? length : 4) >= size)
            break;
        if (length) {
            memcpy(out + used, next, length);
            used += length;
            next += length;
        } else {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", *next++);
        }
    }
    out[used] = '\0';
    return out;
}

void text_print_wrapped(FILE *out, const char *label, const char *text, int indent, int columns)
{
    char safe[8192];
    int column = 0;

    for (char *rest = text_escape(safe, sizeof(safe), text), *word; (word = strsep(&rest, " "));) {
        if (column && column + 1 + (int)strlen(word) > columns) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%-*s%s", column ? 1 : indent, label, word);
        label = "";
    }
    fputc('\n', out);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

size_t text_bom_length(const char *text)
{
    return text_starts_with(text, "\ufeff") ? strlen("\ufeff") : 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_matches_any(const char *text, const char *const patterns[])
{
    for (size_t i = 0; patterns[i]; i++)
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

unsigned int text_index(const char *text, const char *const names[], unsigned int count)
{
    unsigned int index = 0;

    while (index < count && !(names[index] && strcmp(text, names[index]) == 0))
        index++;
    return index;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *text_next_line(const char *at)
{
    at += strcspn(at, "\r\n");
    return *at ? at + 1 + text_starts_with(at, "\r\n") : NULL;
}
