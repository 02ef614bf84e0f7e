/* Finds Python objects by name. Each function gives 0 where there is none, and takes 0 too. */
#pragma once

#include "explain/python/objects.h"

/* The value for a key that is this string, among the dict's oldest `limit` entries. */
uint64_t python_dict_value(struct python *python, uint64_t dict, const char *key, uint64_t limit);

/* Only what is stored in the object itself: no property is run, and no class is searched. */
uint64_t python_attribute(struct python *python, uint64_t object, const char *name);

/* A global of a module that has been imported. */
uint64_t python_global(struct python *python, const char *module, const char *name);

/* A module's __name__ or __file__, given its dict. False and empty if it has none. */
bool python_module_string(struct python *python, uint64_t dict, const char *name, char *out,
                          size_t size);

/* Whether the module, given its dict, is the script or another of the user's own. */
bool python_module_is_own(struct python *python, uint64_t dict);

/* The dict of the module that defines a class written in Python. */
uint64_t python_class_module(struct python *python, const struct python_type *type);
