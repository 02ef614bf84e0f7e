/* Turns a position in a code object into a function, a file and a line. */
#pragma once

#include "explain/python/objects.h"

struct python_place {
    char function[PYTHON_NAME_BYTES];
    char file[PYTHON_PATH_BYTES];
    int line; /* 0 if unknown */
};

/* The function and the file only. False if this is no code, or the interpreter's own glue. */
bool python_code_names(struct python *python, uint64_t code, struct python_place *place);

/* `position` is a frame's own record of it, which differs between versions. */
bool python_code_place(struct python *python, uint64_t code, uint64_t position,
                       struct python_place *place);

/* The line of the instruction `offset` bytes into the code, or 0, by that version's line table. */
int python_line_of(int minor, const uint8_t *table, size_t size, int first_line, int64_t offset);
