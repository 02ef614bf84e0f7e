/* The pieces that all JSON output shares. Each constructor returns a new reference. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/gpu_oom.h"
#include "model/job.h"
#include "model/sample_buffer.h"
#include "model/verdict.h"

/* null for NAN, an integer for a whole number, and otherwise a real. */
json_t *json_quantity(double value);

/* null for NULL; otherwise a string, made safe by text_escape(). */
json_t *json_text(const char *text);

#define json_set_quantity(object, key, value) json_object_set_new(object, key, json_quantity(value))
#define json_set_text(object, key, text)      json_object_set_new(object, key, json_text(text))

/* Sets the keys of a verdict on `object`. */
void json_set_verdict(json_t *object, const struct verdict *verdict);
void json_set_limit(json_t *object, enum limit_kind kind, const struct verdict *verdict);
void json_set_unknown_limits(json_t *object, unsigned int limits);

/* A list of [seconds, bytes]. */
json_t *json_points(const struct sample_buffer *samples);

/* null if its count is 0. */
json_t *json_gpu_oom(const struct gpu_oom *oom);

/* Writes one line and flushes it. Takes the reference. Returns 0 or a negative errno. */
int json_print_line(FILE *out, json_t *value);
