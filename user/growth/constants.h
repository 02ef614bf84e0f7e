/*
 * Every constant of the detector, with its reason, in the order of the detector's four steps.
 * The values were fitted on the runs in docs/verdict.md. A length "in warm-ups" is a multiple of
 * warm_up_seconds(). After a change here, measure that page's figures again.
 */
#pragma once

#define MAX_WARM_UP_SECONDS 1800 /* A longer warm-up would hide too many leaks in short jobs */

/* 1. History. The first three set the size of the saved state, which is at most 8 KiB. */
#define SCALE_POINTS    20     /* The longest window: enough points to measure their own noise */
#define SCALE_FALLS     8      /* Windows whose deepest fall is kept, to catch a rare fall twice */
#define MAX_SCALES      19     /* Enough to cover a week at a --min-span of 2 s */
#define HISTORY_SECONDS 604800 /* A week, since few jobs run for longer */

/* 2. Candidates: the windows that are fitted. */
#define LINE_MIN_POINTS 12 /* With fewer, a line cannot be told from two steps */
#define WINDOW_STEP     4  /* Three lengths at each scale, so that growth soon fills one */
#define REFIT_SCALES    3  /* To save time, known growth is refitted only when this many change */

/* How far a window must rise, as a multiple of what the series does when it is not growing. */
#define FALL_MARGIN        2   /* Of the usual fall: what fell may simply rise again */
#define CLIMB_MARGIN       4   /* Of a sawtooth's climb in one sample, by which it seems to creep */
#define CLIMB_WEIGHT       64  /* The samples in the mean climb, enough to span several teeth */
#define CLIMB_CAP          8   /* On one climb over the mean, lest a start-up's huge gains linger */
#define FINER_MARGIN       3   /* Of a finer scale's swing: averaging leaves a slow remainder */
#define NEAR_MARGIN        10  /* Of the swing at its own scale: a window may be one upswing */
#define NEAR_SCALES        3   /* That is true of the next few scales too */
#define NEAR_ENDS_AT       16  /* In warm-ups: beyond it, leaking jobs wander as much */
#define CYCLE_SWING        2   /* Noise averages away, so this times the finest swing is a cycle */
#define FINER_CYCLE_MARGIN 6   /* A cycle leaves a smoother remainder than noise, so ask for more */
#define NEAR_CYCLE_MARGIN  20  /* And its upswing is straighter */
#define ROUGH_RISE_SHARE   0.8 /* A window that roughly rises by less is not worth a fit */
#define PEAK_LEEWAY        0.15 /* Of the rise: in real growth the peaks rise with the level */

/* How much like a line it must be. */
#define MIN_STANDARD_ERRORS 8.5 /* Of the slope: far more than is usual, since windows are many */
#define MAX_STRICTNESS      1.3 /* Short windows are the most, and a longer one will soon follow */
#define STRICTNESS_ENDS_AT  32  /* In warm-ups: windows this long are too few to pass by chance */
#define MIN_LATE_PACE       0.7 /* The second half's slope over the first's: a warm-up slows */
#define MIN_EDGE_PACE       0.5 /* An outer third's slope over the whole's: a step has flat ends */
#define OUTLIER_SHARE       0.2 /* Of the rise, and of the points: a few spikes must not tilt it */

/* Or how regular its stairs must be. */
#define STAIR_TREADS     5    /* Four to judge, and one for a spike on top of them */
#define HELD_POINTS      3    /* A level that is held for fewer may be a spike */
#define MIN_STEP_SHARE   0.25 /* Of --min-growth: three smaller steps could not add up to it */
#define STAIR_MARGIN     4    /* Their rise over the usual fall, since noise makes steps too */
#define MAX_HEIGHT_RATIO 1.5  /* The highest step over the lowest: each epoch leaks alike */
#define MAX_PERIOD_RATIO 1.25 /* The longest tread over the shortest: each epoch lasts alike */
#define MAX_ROUGHNESS    0.33 /* A tread's range over the lowest step: a tread is flat */

/* 3. Vetoes. */
#define TOOTH_MARGIN     1.5 /* Teeth vary, so a rise must outlast or outgrow the last by this */
#define TOOTH_SLOWER     3   /* Or be this much slower, as a leak beneath the teeth is */
#define LONE_TOOTH_SPANS 48  /* Times --min-span: one longer tooth may be a leak and a restart */
#define CALM_MARGIN      3   /* A brief rise over any fall before it, or it may be a recovery */
#define EARLY_WARM_UPS   3   /* A rise that begins in the warm-up may be a slow one for this long */
#define EARLY_MARGIN     0.1 /* Unless its rate is known this well: no warm-up is so straight */

/* 4. The episode: its figures. */
#define MARGIN_ERRORS      3.5  /* Half the rate's interval: wide, as the best window is chosen */
#define MIN_MARGIN         0.02 /* Of the rate: however clean the line, the next hour may differ */
#define STAIR_RATE_MARGIN  1.1  /* Over the steepest stair, whose times are known to a point only */
#define BETTER_MARGIN      0.99 /* So that rounding does not choose between two equal lines */
#define ONSET_NOISES       3    /* A point that is this near the line was part of the growth */
#define ONSET_DRIFT        0.25 /* Of the rate: followed back, a line strays from the true one */
#define ONSET_LATEST_STEPS 4    /* A window that passed was growing by this many points in */
#define MAX_ONSET_STEPS    400  /* Bounds the search, at 20 times the line's length */
#define LEVEL_NOISES       2    /* How far the line's end may lie outside the latest points */
#define PEAK_WARM_UPS      20   /* Peaks are kept for this long, so that a rare one is seen twice */
#define SLOW_POINTS        8    /* To save time, peaks and drips are measured once in this many */

/* And its end. It may pause for the longest of the last four. */
#define STALL_PACE       0.25 /* Growth that gains less than this part of its rate has stopped */
#define HEALTHY_PACE     0.9  /* Below this part it may be ending, and earns no longer pause */
#define STALL_NOISES     8    /* The time to rise by this many noises: a shorter one can't show */
#define STALL_LINE_SHARE 0.25 /* Of the shortest line that shows it, which could hide one */
#define STALL_AGE_SHARE  0.1  /* Of its age: growth that has lasted for long is likely to resume */
#define RESUMED_PAUSES   2    /* Times the pause that last ended it, so that it does not flap */
