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
    int growing = trend->state == STATE_GROWING;

    json_set_text(object, "state", state_names[trend->state]);
    json_set_text(object, "signal", growing ? signal_names[verdict->signal] : NULL);
    json_set_text(object, "cause", growing ? cause_names[verdict->cause] : NULL);
    json_set_quantity(object, "rate_bytes_per_second",
                      growing ? trend->rate_bytes_per_second : NAN);
    json_set_quantity(object, "rate_low_bytes_per_second",
                      growing ? trend->rate_low_bytes_per_second : NAN);
    json_set_quantity(object, "rate_high_bytes_per_second",
                      growing ? trend->rate_high_bytes_per_second : NAN);
    json_set_quantity(object, "seconds_to_limit", growing ? verdict->seconds_to_limit : NAN);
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
