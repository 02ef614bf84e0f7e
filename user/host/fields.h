/* The "key value" lines of /proc and cgroup files. */
#pragma once

/* What follows `key`, which includes any colon, at the start of a line; or NULL. */
const char *field_text(const char *text, const char *key);

/* The number there, in bytes if it is followed by " kB"; NAN if there is none. */
double field_number(const char *text, const char *key);

/* For keys that older kernels leave out. */
double field_number_or_zero(const char *text, const char *key);
