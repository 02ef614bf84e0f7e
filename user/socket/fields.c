#include "socket/fields.h"

#include <math.h>
#include <stdint.h>

#include "base/text.h"
#include "output/json.h"

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables are nested, whatever the input */
static json_t *value_to_json(const struct field *field, const void *value)
{
    switch (field->type) {
    case FIELD_NUMBER:
        return json_quantity(*(const double *)value);
    case FIELD_WHOLE:
        return json_integer(*(const uint32_t *)value);
    case FIELD_FLAG:
        return json_boolean(*(const bool *)value);
    case FIELD_TEXT:
        return json_text(value);
    case FIELD_CHOICE:
        return json_text(((const char *const *)field->table)[*(const uint32_t *)value]);
    default:
        return fields_to_json(field->table, value);
    }
}

json_t *fields_to_json(const struct field *fields, const void *object)
{
    json_t *json = json_object();

    for (const struct field *field = fields; field->key; field++)
        json_object_set_new(json, field->key,
                            value_to_json(field, (const char *)object + field->offset));
    return json;
}

static void value_from_json(const struct field *field, void *value, const json_t *json)
{
    const char *text = json_string_value(json) ?: "";
    uint32_t whole = (uint32_t)json_integer_value(json);

    switch (field->type) {
    case FIELD_NUMBER:
        *(double *)value = json_is_number(json) ? json_number_value(json) : NAN;
        break;
    case FIELD_WHOLE:
        *(uint32_t *)value = field->size && whole >= field->size ? 0 : whole;
        break;
    case FIELD_FLAG:
        *(bool *)value = json_is_true(json);
        break;
    case FIELD_TEXT:
        text_copy(value, field->size, text);
        break;
    case FIELD_CHOICE:
        *(uint32_t *)value =
            (uint32_t)(text_index(text, field->table, (unsigned int)field->size) % field->size);
        break;
    default:
        fields_from_json(field->table, value, json);
    }
}

void fields_from_json(const struct field *fields, void *object, const json_t *json)
{
    for (const struct field *field = fields; field->key; field++)
        value_from_json(field, (char *)object + field->offset, json_object_get(json, field->key));
}
/* NOLINTEND(misc-no-recursion) */
