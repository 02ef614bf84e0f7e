/* Seeded, made-up jobs for the detector's tests. Sizes are in MiB until job_bytes(). */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

#define MINUTE 60.0
#define HOUR   3600.0

struct job {
    uint64_t seed;
    double interval_seconds;
    double noise_mib;
    double warm_up_mib, warm_up_seconds;
    bool warm_up_levels_off; /* Rather than ending at once */
    double tooth_mib, tooth_seconds;
    double spike_mib, spike_period_seconds, spike_seconds;
    double step_mib[2], step_at_seconds[2];
    double leak_mib_per_hour, leak_from_seconds;
    double leak_until_seconds; /* 0 for never */
    double stair_seconds;      /* 0 for a ramp */
    double drop_mib, drop_at_seconds;
    double kept_mib; /* What each spike leaves behind */
};

/* In (0, 1), from a 64-bit linear congruential generator with Knuth's constants. */
static inline double uniform(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return ((double)(*seed >> 11) + 0.5) / 0x1p53;
}

/* Each doubling is as likely as any other. */
static inline double between(uint64_t *seed, double low, double high)
{
    return low * pow(high / low, uniform(seed));
}

static inline double gaussian(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));

    return radius * cos(2 * M_PI * uniform(seed));
}

static inline double job_bytes(struct job *job, double seconds)
{
    double mib = 4000 + job->noise_mib * gaussian(&job->seed);
    double until = job->leak_until_seconds > 0 ? job->leak_until_seconds : INFINITY;
    double leaking = fmax(fmin(seconds, until) - job->leak_from_seconds, 0);

    if (job->warm_up_seconds > 0) {
        double share = seconds / job->warm_up_seconds;

        mib += job->warm_up_mib * (job->warm_up_levels_off ? 1 - exp(-3 * share) : fmin(share, 1));
    }
    if (job->tooth_seconds > 0)
        mib += job->tooth_mib * fmod(seconds / job->tooth_seconds, 1);
    if (job->spike_seconds > 0 &&
        fmod(seconds, job->spike_period_seconds) >= job->spike_period_seconds - job->spike_seconds)
        mib += job->spike_mib;
    if (job->kept_mib > 0)
        mib += job->kept_mib * floor(fmin(seconds, until) / job->spike_period_seconds);
    for (size_t i = 0; i < ARRAY_SIZE(job->step_mib); i++)
        mib += seconds >= job->step_at_seconds[i] ? job->step_mib[i] : 0;
    if (job->stair_seconds > 0)
        leaking -= fmod(leaking, job->stair_seconds);
    mib -= seconds >= job->drop_at_seconds ? job->drop_mib : 0;
    return rint((mib + job->leak_mib_per_hour * leaking / HOUR) * MIB);
}

/* Noise, and by chance a warm-up, a sawtooth, checkpoint spikes and up to two steps. */
static inline struct job healthy_job(uint64_t number, double seconds)
{
    static const double intervals[] = {5, 15, 30, 60};
    struct job job = {.seed = (number + 1) * 0x9e3779b97f4a7c15U};
    uint64_t *seed = &job.seed;

    job.interval_seconds = intervals[(size_t)(uniform(seed) * 4)];
    job.noise_mib = between(seed, 0.5, 200);
    if (uniform(seed) < 0.7) {
        job.warm_up_mib = between(seed, 100, 8000);
        job.warm_up_seconds = between(seed, MINUTE, 20 * MINUTE);
        job.warm_up_levels_off = uniform(seed) < 0.5;
    }
    if (uniform(seed) < 0.5) {
        job.tooth_mib = between(seed, 30, 3000);
        job.tooth_seconds = between(seed, 4 * job.interval_seconds, 20 * MINUTE);
    }
    if (uniform(seed) < 0.5) {
        job.spike_mib = between(seed, 100, 8000);
        job.spike_period_seconds = between(seed, 10 * MINUTE, 2 * HOUR);
        job.spike_seconds = between(seed, 10, 2 * MINUTE);
    }
    for (size_t i = 0; i < ARRAY_SIZE(job.step_mib); i++) {
        job.step_mib[i] = uniform(seed) < 0.5 ? between(seed, 30, 2000) : 0;
        job.step_at_seconds[i] = uniform(seed) * seconds;
    }
    return job;
}
