/* Finds the CPython in a process, whether that is the executable or libpython. */
#pragma once

#include "explain/python/objects.h"
#include "explain/target/target.h"

enum interpreter_status {
    INTERPRETER_NONE,
    INTERPRETER_FOUND,
    INTERPRETER_STARTING,
    INTERPRETER_UNKNOWN, /* Some Python, but not one whose structures we know */
};

/* Sets `runtime` only if it is found. */
enum interpreter_status interpreter_find(const struct target *target, struct memory *memory,
                                         struct python_runtime *runtime);
