/*
 * Walks JSON as it streams by. A tree of a million samples, as jansson would build, takes hundreds
 * of megabytes. After the first error every call does nothing, so callers check once, at the end.
 */
#pragma once

#include <stdbool.h>

#include "import/source.h"

struct scanner {
    struct log_source *source;
    bool failed;
    char text[256]; /* The last key, string or bare word, cut to fit */
};

/* The next character that is not a space, without taking it; 0 at the end or after an error. */
char scanner_peek(struct scanner *scanner);

/* Takes that bracket if it is next. Any other value is skipped, and the answer is false. */
bool scanner_enter(struct scanner *scanner, char bracket);

/* Moves to an object's next value, with its key in `text`; or takes the closing brace. */
bool scanner_next_member(struct scanner *scanner);

/* Moves to an array's next value; or takes the closing bracket. */
bool scanner_next_element(struct scanner *scanner);

/* Skips the rest of the object or array that was last entered, and takes its closing bracket. */
void scanner_leave(struct scanner *scanner);

bool scanner_key_is(const struct scanner *scanner, const char *key);

/* Takes a value. Returns a string's or a number's text, and "" for null, an object or an array. */
const char *scanner_value(struct scanner *scanner);

/* Takes a number, which may be quoted. NAN for null, "NaN" and "+Inf"; anything else fails. */
double scanner_number(struct scanner *scanner);

/* Clears the error, and skips to a line that starts with a brace. */
void scanner_recover(struct scanner *scanner);
