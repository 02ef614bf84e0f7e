#include "output/pprof.h"

#include <errno.h>
#include <jansson.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "output/gzip.h"

/* Field numbers of pprof's profile.proto. */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_LOCATION = 4, PROFILE_FUNCTION };
enum { PROFILE_STRING = 6, PROFILE_TIME = 9, PROFILE_DURATION };
enum { VALUE_UNIT = 2 };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_TEXT = 2, LABEL_NUMBER };
enum { LOCATION_ID = 1, LOCATION_LINE = 4 };
enum { LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
enum { WIRE_VARINT, WIRE_BYTES = 2 };

struct message {
    ARRAY_OF(unsigned char);
    bool failed;
};

/* Repeated fields may interleave, so each table entry is written when it is first used. */
struct profile {
    struct message message;
    json_t *strings, *functions, *locations; /* Each maps a key to its number */
};

static void put_byte(struct message *message, unsigned char byte)
{
    message->failed |= !ARRAY_ADD(message, SIZE_MAX, byte);
}

static void put_varint(struct message *message, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        put_byte(message, (unsigned char)(value | 0x80));
    put_byte(message, (unsigned char)value);
}

static void put_number(struct message *message, unsigned field, uint64_t value)
{
    put_varint(message, field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

static void put_bytes(struct message *message, unsigned field, const void *data, size_t size)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, size);
    for (size_t i = 0; i < size; i++)
        put_byte(message, ((const unsigned char *)data)[i]);
}

/* Frees `inner`. */
static void put_message(struct message *message, unsigned field, struct message *inner)
{
    put_bytes(message, field, inner->items, inner->count);
    message->failed |= inner->failed;
    free(inner->items);
}

/* A message of two numbers, of which the first is field 1. */
static void put_pair(struct message *message, unsigned field, uint64_t first, unsigned second_field,
                     uint64_t second)
{
    struct message pair = {0};

    put_number(&pair, 1, first);
    put_number(&pair, second_field, second);
    put_message(message, field, &pair);
}

/* Numbers the keys from 1. Returns whether this one is new. */
static bool number_key(struct profile *profile, json_t *table, const char *key, uint64_t *number)
{
    const json_t *known = json_object_get(table, key);

    *number = known ? (uint64_t)json_integer_value(known) : json_object_size(table) + 1;
    if (!known && json_object_set_new(table, key, json_integer((json_int_t)*number)))
        profile->message.failed = true;
    return !known;
}

static uint64_t string_index(struct profile *profile, const char *text)
{
    char safe[4096];
    uint64_t number;

    if (number_key(profile, profile->strings, text_escape(safe, sizeof(safe), text), &number))
        put_bytes(&profile->message, PROFILE_STRING, safe, strlen(safe));
    return number - 1;
}

static uint64_t function_id(struct profile *profile, const struct frame *frame)
{
    const char *path = frame->file ? frame->file : frame->module;
    uint64_t name = string_index(profile, frame->function ? frame->function : "[unknown]");
    uint64_t file = string_index(profile, path ? path : "");
    struct message function = {0};
    char key[64];
    uint64_t id;

    if (number_key(profile, profile->functions,
                   text_format(key, sizeof(key), "%lu %lu", name, file), &id)) {
        put_number(&function, FUNCTION_ID, id);
        put_number(&function, FUNCTION_NAME, name);
        put_number(&function, FUNCTION_FILE, file);
        put_message(&profile->message, PROFILE_FUNCTION, &function);
    }
    return id;
}

static uint64_t location_id(struct profile *profile, const struct frame *frame)
{
    uint64_t function = function_id(profile, frame), id;
    struct message location = {0};
    char key[64];

    text_format(key, sizeof(key), "%lu %d", function, frame->line);
    if (number_key(profile, profile->locations, key, &id)) {
        put_number(&location, LOCATION_ID, id);
        put_pair(&location, LOCATION_LINE, function, LINE_NUMBER, (uint64_t)frame->line);
        put_message(&profile->message, PROFILE_LOCATION, &location);
    }
    return id;
}

static uint64_t whole(double value)
{
    return value > 0 && value < 0x1p63 ? (uint64_t)(value + 0.5) : 0;
}

static void put_text_label(struct profile *profile, struct message *sample, const char *key,
                           const char *text)
{
    uint64_t key_index = string_index(profile, key);

    put_pair(sample, SAMPLE_LABEL, key_index, LABEL_TEXT, string_index(profile, text));
}

static void put_sample(struct profile *profile, const struct site *site, const struct stack *stack,
                       double seconds)
{
    struct message sample = {0};

    for (size_t i = 0; i < stack->depth; i++)
        put_number(&sample, SAMPLE_LOCATION, location_id(profile, &stack->frames[i]));
    put_number(&sample, SAMPLE_VALUE, whole(stack->bytes_per_second * seconds));
    put_pair(&sample, SAMPLE_LABEL, string_index(profile, "pid"), LABEL_NUMBER,
             (uint64_t)site->pid);
    put_text_label(profile, &sample, "evidence", evidence_names[site->evidence]);
    put_text_label(profile, &sample, "memory", site_memory_names[site->memory]);
    put_message(&profile->message, PROFILE_SAMPLE, &sample);
}

static int write_gzip(FILE *out, const struct message *message)
{
    size_t size = message->count;
    char *packed = gzip_compress(message->items, &size);

    if (!packed)
        return -ENOMEM;
    fwrite(packed, 1, size, out);
    free(packed);
    return file_flush(out);
}

int pprof_write(FILE *out, const struct explanation *explanation)
{
    struct profile profile = {
        .strings = json_object(), .functions = json_object(), .locations = json_object()};
    struct message *message = &profile.message;

    string_index(&profile, "");

    uint64_t type = string_index(&profile, "inuse_space");

    put_pair(message, PROFILE_SAMPLE_TYPE, type, VALUE_UNIT, string_index(&profile, "bytes"));
    put_number(message, PROFILE_TIME, whole((clock_wall_seconds() - explanation->seconds) * 1e9));
    put_number(message, PROFILE_DURATION, whole(explanation->seconds * 1e9));
    ARRAY_EACH(site, &explanation->sites)
        ARRAY_EACH(stack, &site->stacks)
            put_sample(&profile, site, stack, explanation->seconds);

    int err = message->failed ? -ENOMEM : write_gzip(out, message);

    free(message->items);
    json_decref(profile.strings);
    json_decref(profile.functions);
    json_decref(profile.locations);
    return err;
}
