/* The cells of a notebook, whose code names a file that does not exist. */
#pragma once

#include "explain/python/objects.h"

/* The number that IPython shows for the cell that has this file name, or 0. */
int python_cell_number(struct python *python, const char *file);

/* A line of that cell without its indentation, which the caller frees; or NULL. */
char *python_cell_line(struct python *python, const char *file, int line);
