/* Whose code a source file or a library is, by its path. */
#pragma once

#include <stdbool.h>

/* False for the system's and packages' libraries, headers and Python modules. */
bool path_is_users_own(const char *path);
bool path_is_python_package(const char *path);

/* The end of the path: "transformers/trainer.py" in a package, and otherwise the file's name. */
const char *path_short_name(const char *path);
