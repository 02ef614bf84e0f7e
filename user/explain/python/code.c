#include "explain/python/code.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define MAX_TABLE_BYTES (1 << 20)

/* Before 3.10: pairs of steps, in bytes and in lines, each to where a line begins. */
static int64_t line_by_starts(const uint8_t *table, size_t size, int64_t line, int64_t offset)
{
    for (size_t i = 0; i + 1 < size; i += 2) {
        offset -= table[i];
        if (offset < 0)
            break;
        line += (int8_t)table[i + 1];
    }
    return line;
}

/* 3.10: pairs of a range's length and its step in lines. */
static int64_t line_by_ranges(const uint8_t *table, size_t size, int64_t line, int64_t offset)
{
    for (size_t i = 0; i + 1 < size; i += 2) {
        if ((int8_t)table[i + 1] != INT8_MIN)
            line += (int8_t)table[i + 1];
        offset -= table[i];
        if (offset < 0)
            return line;
    }
    return 0;
}

static int64_t signed_varint(const uint8_t *table, size_t size, size_t at)
{
    uint64_t value = 0;

    for (unsigned shift = 0; at < size && shift < 36; shift += 6) {
        value |= (uint64_t)(table[at] & 0x3f) << shift;
        if (!(table[at++] & 0x40))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: entries of several forms, and only the first byte of each has its top bit set. */
static int64_t line_by_locations(const uint8_t *table, size_t size, int64_t line, int64_t offset)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };

    for (size_t i = 0; i < size; i++) {
        int form = table[i] >> 3 & 15;

        if (!(table[i] & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(table, size, i + 1);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        offset -= 2 * ((table[i] & 7) + 1);
        if (offset < 0)
            return line;
    }
    return 0;
}

int python_line_of(int minor, const uint8_t *table, size_t size, int first_line, int64_t offset)
{
    int64_t line;

    /* A frame that has not begun is on its first line. */
    if (offset < 0)
        line = first_line;
    else if (minor < 10)
        line = line_by_starts(table, size, first_line, offset);
    else if (minor == 10)
        line = line_by_ranges(table, size, first_line, offset);
    else
        line = line_by_locations(table, size, first_line, offset);
    return line > 0 && line <= INT_MAX ? (int)line : 0;
}

bool python_code_names(struct python *python, uint64_t code, struct python_place *place)
{
    const struct python_layout *layout = python->runtime.layout;

    place->line = 0;
    return python_is(python, code, PYTHON_CODE) &&
           python_string(python, python_word(python, code + layout->code_name), place->function,
                         sizeof(place->function)) &&
           python_string(python, python_word(python, code + layout->code_file), place->file,
                         sizeof(place->file)) &&
           strcmp(place->file, place->function) != 0 && strcmp(place->file, "<shim>") != 0;
}

bool python_code_place(struct python *python, uint64_t code, uint64_t position,
                       struct python_place *place)
{
    const struct python_layout *layout = python->runtime.layout;

    if (!python_code_names(python, code, place))
        return false;

    uint64_t lines = python_word(python, code + layout->code_lines);
    size_t size = MIN(python_word(python, lines + OBJECT_SIZE), MAX_TABLE_BYTES);
    uint8_t *table = python_is(python, lines, PYTHON_BYTES) ? malloc(size + 1) : NULL;
    int first_line = (int)memory_u32(python->memory, code + layout->code_first_line);
    int64_t offset = layout->minor >= 11
                         ? (int64_t)(position - code - layout->code_instructions)
                         : (int64_t)(int32_t)position * (layout->minor == 10 ? 2 : 1);

    if (table && memory_read(python->memory, lines + BYTES_DATA, table, size))
        place->line = python_line_of(layout->minor, table, size, first_line, offset);
    free(table);
    return true;
}
