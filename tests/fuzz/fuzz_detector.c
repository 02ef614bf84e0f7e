/* Any bytes as samples, whose verdicts must make sense; then as damage to the saved state. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "growth/detector.h"

struct walk {
    double seconds;
    double bytes;
};

static bool makes_sense(const struct trend *trend, double seconds)
{
    if (trend->state != STATE_GROWING)
        return isnan(trend->rate_bytes_per_second);
    return trend->rate_bytes_per_second > 0 &&
           trend->rate_low_bytes_per_second <= trend->rate_bytes_per_second &&
           trend->rate_bytes_per_second <= trend->rate_high_bytes_per_second &&
           trend->since_seconds <= seconds && isfinite(trend->peak_bytes);
}

/* Three bytes are a run of samples: how many, how far apart, and what each gains. */
static bool feed(struct detector *detector, struct walk *walk, const uint8_t *data, size_t size)
{
    bool sensible = true;

    for (; size >= 3; data += 3, size -= 3) {
        for (int i = 0; i <= data[0] % 32; i++) {
            walk->seconds += ldexp(data[1] % 16, data[1] / 16 - 6);
            walk->bytes += ldexp(data[2] - 100, 4 * (data[0] / 32));
            detector_add(detector, walk->seconds, walk->bytes);

            struct trend trend = detector_trend(detector);

            sensible &= makes_sense(&trend, walk->seconds);
        }
    }
    return sensible;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct detector *detector =
        detector_new(size % 2 ? &detector_interactive_defaults : &detector_unattended_defaults);
    struct walk walk = {0};
    uint8_t damaged[8 * KIB];
    size_t state_size;

    if (!detector || !feed(detector, &walk, data, size))
        abort();

    const void *state = detector_save(detector, &state_size);

    memcpy(damaged, state, state_size);
    for (size_t i = 0; i + 3 <= size; i += 3)
        damaged[((size_t)data[i] << 8 | data[i + 1]) % state_size] = data[i + 2];
    if (detector_restore(detector, damaged, state_size) == 0)
        feed(detector, &walk, data, size);
    detector_free(detector);
    return 0;
}
