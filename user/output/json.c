#include "output/json.h"

#include <errno.h>
#include <math.h>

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
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"rate_bytes_per_second", trend->rate_bytes_per_second},
        {"rate_low_bytes_per_second", trend->rate_low_bytes_per_second},
        {"rate_high_bytes_per_second", trend->rate_high_bytes_per_second},
        {"seconds_to_limit", verdict->seconds_to_limit},
    };
    int growing = trend->state == STATE_GROWING;

    json_object_set_new(object, "state", json_text(state_name(trend->state)));
    json_object_set_new(object, "signal", json_text(growing ? signal_name(verdict->signal) : NULL));
    json_object_set_new(object, "cause", json_text(growing ? cause_name(verdict->cause) : NULL));
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
        json_object_set_new(object, figures[i].key,
                            json_quantity(growing ? figures[i].value : NAN));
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
