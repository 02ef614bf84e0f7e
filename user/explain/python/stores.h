/* Finds in Python source the line that adds to a variable, for when no watchpoint can tell. Pure.
 */
#pragma once

/*
 * `name` is a holder's, as in "self.history['loss']". With `function`, only its body is searched.
 * Returns the line's number, or 0 unless there is exactly one.
 */
int python_only_store(const char *source, const char *name, const char *function);
