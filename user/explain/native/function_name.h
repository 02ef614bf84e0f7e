/* A native function's name as its author wrote it. */
#pragma once

#include <stddef.h>

/*
 * Demangled, and without the symbol's version, a return type, parameters or template arguments.
 * Returns `out`.
 */
char *function_name_for_people(char *out, size_t size, const char *symbol);
