/*
 * Copies a struct to and from JSON by a table of its members. Only what a table names leaves the
 * daemon, and the two sides need not be of one release.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/macros.h"

enum field_type { FIELD_NUMBER, FIELD_WHOLE, FIELD_FLAG, FIELD_TEXT, FIELD_CHOICE, FIELD_STRUCT };

/* A table ends with one that has no key. */
struct field {
    const char *key;
    enum field_type type;
    size_t offset;
    size_t size;       /* Of a text; the count of choices; or a whole number's bound, if not 0 */
    const void *table; /* The choices' names, or a struct's fields */
};

/* clang-format off */
#define MEMBER(type, member, kind, size, table) {#member, kind, offsetof(type, member), size, table}
#define NUMBER(type, member)         MEMBER(type, member, FIELD_NUMBER, 0, NULL) /* A double */
#define WHOLE(type, member, bound)   MEMBER(type, member, FIELD_WHOLE, bound, NULL) /* 32 bits */
#define FLAG(type, member)           MEMBER(type, member, FIELD_FLAG, 0, NULL)
#define TEXT(type, member)           MEMBER(type, member, FIELD_TEXT, sizeof(((type *)0)->member), NULL)
#define CHOICE(type, member, names)  MEMBER(type, member, FIELD_CHOICE, ARRAY_SIZE(names), names)
#define STRUCT(type, member, fields) MEMBER(type, member, FIELD_STRUCT, 0, fields)
/* clang-format on */

/* A new reference. */
json_t *fields_to_json(const struct field *fields, const void *object);

/* What is missing, of the wrong type or out of range becomes NAN, 0 or empty. */
void fields_from_json(const struct field *fields, void *object, const json_t *json);
