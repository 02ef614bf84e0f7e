#include "output/json.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

json_t *json_quantity(double value)
{
    if (!isfinite(value))
        return json_null();
    if (value == floor(value) && fabs(value) < 0x1p62)
        return json_integer((json_int_t)value);
    return json_real(value);
}

json_t *json_text(const char *text)
{
    char safe[8192];

    return text ? json_string(text_escape(safe, sizeof(safe), text)) : json_null();
}

void json_set_verdict(json_t *object, const struct verdict *verdict)
{
    const struct trend *trend = &verdict->trend;
    bool growing = verdict_is_growing(verdict), is_alarm = verdict_is_alarm(verdict);
    bool has_limit = verdict->risk.level != RISK_UNKNOWN;

    json_set_text(object, "state", state_names[trend->state]);
    json_object_set_new(object, "at_risk",
                        has_limit ? json_boolean(verdict_is_at_risk(verdict)) : json_null());
    json_object_set_new(object, "full",
                        has_limit ? json_boolean(verdict->risk.level == RISK_FULL) : json_null());
    json_set_text(object, "signal", is_alarm ? signal_names[verdict->signal] : NULL);
    json_set_text(object, "cause", is_alarm ? cause_names[verdict->cause] : NULL);
    json_set_quantity(object, "rate_bytes_per_second",
                      growing ? trend->rate_bytes_per_second : NAN);
    json_set_quantity(object, "rate_low_bytes_per_second",
                      growing ? trend->rate_low_bytes_per_second : NAN);
    json_set_quantity(object, "rate_high_bytes_per_second",
                      growing ? trend->rate_high_bytes_per_second : NAN);
    json_set_quantity(object, "seconds_to_limit", is_alarm ? verdict->seconds_to_limit : NAN);
}

void json_set_limit(json_t *object, enum limit_kind kind, const struct verdict *verdict)
{
    json_set_text(object, "limit", limit_kind_names[kind]);
    json_set_quantity(object, "limit_bytes", verdict->limit_bytes);
}

void json_set_unknown_limits(json_t *object, unsigned int limits)
{
    json_t *list = json_array();

    for (enum limit_kind kind = 0; kind < LIMIT_KIND_COUNT; kind++)
        if (limits & LIMIT_BIT(kind))
            json_array_append_new(list, json_string(limit_kind_names[kind]));
    json_object_set_new(object, "unknown_limits", list);
}

json_t *json_points(const struct sample_buffer *samples)
{
    json_t *points = json_array();

    for (size_t i = 0; i < samples->count; i++)
        json_array_append_new(points, json_pack("[oo]", json_quantity(samples->seconds[i]),
                                                json_quantity(samples->bytes[i])));
    return points;
}

json_t *json_gpu_oom(const struct gpu_oom *oom)
{
    json_t *object = oom->count ? json_object() : NULL;

    if (!object)
        return json_null();
    json_set_quantity(object, "count", oom->count);
    json_set_quantity(object, "pid", oom->pid);
    json_set_text(object, "time", format_wall_time(oom->wall_seconds).text);
    json_set_text(object, "device", oom->device);
    json_set_quantity(object, "device_index", oom->device_index);
    json_set_quantity(object, "asked_bytes", oom->asked_bytes);
    json_set_quantity(object, "allocated_bytes", oom->allocated_bytes);
    json_set_quantity(object, "reserved_bytes", oom->reserved_bytes);
    json_set_text(object, "file", oom->file[0] ? oom->file : NULL);
    json_set_quantity(object, "line", oom->line ? (double)oom->line : NAN);
    json_set_text(object, "function", oom->function[0] ? oom->function : NULL);
    json_set_text(object, "source", oom->source[0] ? oom->source : NULL);
    json_set_text(object, "fate", oom_fate_names[oom->fate]);
    return object;
}

int json_print_line(FILE *out, json_t *value)
{
    if (!value)
        return -ENOMEM;

    bool failed = json_dumpf(value, out, JSON_REAL_PRECISION(15)) || fputc('\n', out) == EOF;
    int err = failed ? -(errno ?: EIO) : file_flush(out);

    json_decref(value);
    return err;
}
