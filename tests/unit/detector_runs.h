/* Runs a simulated job through a detector, and says what came of it. */
#pragma once

#include "growth/detector.h"
#include "simulation.h"
#include "unit.h"

#define MIB_PER_HOUR ((double)MIB / HOUR)

struct outcome {
    int episodes;
    double detected_seconds; /* Of the first episode */
    double ended_seconds;    /* Of the last */
    struct trend trend;
};

static inline void feed(struct detector *detector, struct job *job, double from_seconds,
                        double to_seconds, struct outcome *outcome)
{
    long count = lround((to_seconds - from_seconds) / job->interval_seconds);

    for (long i = 0; i < count; i++) {
        double seconds = from_seconds + (double)i * job->interval_seconds;
        bool was_growing = outcome->trend.state == STATE_GROWING;

        detector_add(detector, seconds, job_bytes(job, seconds));
        outcome->trend = detector_trend(detector);
        if (outcome->trend.state == STATE_GROWING && !was_growing && outcome->episodes++ == 0)
            outcome->detected_seconds = seconds;
        if (outcome->trend.state != STATE_GROWING && was_growing)
            outcome->ended_seconds = seconds;
    }
}

static inline struct outcome run_with(const struct detector_options *options, struct job job,
                                      double seconds)
{
    struct detector *detector = detector_new(options);
    struct outcome outcome = {0};

    feed(detector, &job, 0, seconds, &outcome);
    detector_free(detector);
    return outcome;
}

/* A sample each 30 s with a little noise, unless the job says otherwise. */
static inline struct outcome run(struct job job, double seconds)
{
    job.interval_seconds = job.interval_seconds > 0 ? job.interval_seconds : 30;
    job.noise_mib = job.noise_mib > 0 ? job.noise_mib : 3;
    return run_with(&detector_unattended_defaults, job, seconds);
}

static inline void assert_grows(struct outcome outcome, double mib_per_hour, double by_seconds)
{
    assert_int_equal(outcome.episodes, 1);
    assert_int_equal(outcome.trend.state, STATE_GROWING);
    assert_in_range(outcome.detected_seconds, 1, by_seconds);
    assert_true(fabs(outcome.trend.rate_bytes_per_second / (mib_per_hour * MIB_PER_HOUR) - 1) <=
                0.2);
}

static inline void assert_quiet(struct outcome outcome)
{
    assert_int_equal(outcome.episodes, 0);
    assert_int_equal(outcome.trend.state, STATE_STEADY);
}
