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
#define MAX_SCALES      16     /* Enough to cover a week at a --min-span of 12 s */
#define HISTORY_SECONDS 604800 /* A week, since few jobs run for longer */

/* 2. Candidates: the windows that are fitted. */
#define LINE_MIN_POINTS 12 /* With fewer, a line cannot be told from two steps */
#define WINDOW_STEP     4  /* Three lengths at each scale, so that growth soon fills one */
#define REFIT_SCALES    3  /* To save time, known growth is refitted only when this many change */

/* How far a window must rise, as a multiple of what the series does when it is not growing. */
#define CLIMB_MARGIN 6   /* Of a sawtooth's climb in one sample, by which it seems to creep */
#define CLIMB_WEIGHT 64  /* The samples in the mean climb, enough to span several teeth */
#define CLIMB_CAP    8   /* On one climb over the mean, lest a start-up's huge gains linger */
#define FINER_MARGIN 3   /* Of a finer scale's swing: averaging leaves a slow remainder */
#define SWING_MARGIN 10  /* Of the swing at its scale: a window may be one upswing */
#define FLOOR_PACE   0.5 /* Of the rise: what memory keeps lifts its floor too */

/* How much like a line it must be. An error is that of flat pieces over that of the line. */
#define MIN_STANDARD_ERRORS 7    /* Of the slope: far more than is usual, since windows are many */
#define TWO_STEPS_ERROR     0.85 /* Under 1, since three free pieces fit some of the noise too */
#define EDGE_EVIDENCE       0.85 /* Asked of a floor or top, whose level is tested as well */
#define MIN_LATE_PACE       0.7  /* The second half's slope over the first's: a warm-up slows */
#define MIN_EDGE_PACE       0.6  /* An outer third's slope over the whole's: a step has flat ends */
#define OUTLIER_SHARE       0.2  /* Of the rise, and of the points: a few spikes must not tilt it */
#define STRAIGHT_MARGIN     0.1  /* Of the rate: no warm-up or blurred step is known this well */
#define ROUGH_MARGIN        0.2 /* Of the rate: a line that is known less well must be seen twice */

/* Or how regular its stairs must be. */
#define STAIR_TREADS     5    /* Four to judge, and one for a spike on top of them */
#define HELD_POINTS      3    /* A level that is held for fewer may be a spike */
#define MIN_STEP_SHARE   0.25 /* Of --min-growth: three smaller steps could not add up to it */
#define MAX_HEIGHT_RATIO 1.5  /* The highest step over the lowest: each epoch leaks alike */
#define MAX_PERIOD_RATIO 1.25 /* The longest tread over the shortest: each epoch lasts alike */
#define MAX_ROUGHNESS    0.5  /* A tread's range over the lowest step: a tread is flat */
#define UNSETTLED_SCALES 3    /* Two steps at a coarser scale would leave it unknown for long */

/* 3. Vetoes. */
#define TOOTH_MARGIN     1.5 /* Teeth vary, so a rise must outlast or outgrow the last by this */
#define TOOTH_SLOWER     3   /* Or be this much slower, as a leak beneath the teeth is */
#define LONE_TOOTH_SPANS 48  /* Times --min-span: one longer tooth may be a leak and a restart */
#define CALM_MARGIN      4   /* A rise over the falls before it: two teeth, each averaged to half */
#define BRIEF_WARM_UPS   0.5 /* A new phase of a job warms up too, for up to this long */
#define EARLY_WARM_UPS   3   /* A rise that begins in the warm-up may be a slow one for this long */
#define RECOVERY_MARGIN  2   /* In warm-ups and in --min-growths: past both it is no recovery */

/* 4. The episode: its beginning. */
#define OPENING_PACE  0.5 /* The part of the rate that the floor must have gained just now */
#define OPENING_RATIO 3   /* A time over its last part, for which a gain must have held */

/* Its figures. */
#define MARGIN_ERRORS      3.5  /* Half the rate's interval: wide, as the best window is chosen */
#define MIN_MARGIN         0.02 /* Of the rate: however clean the line, the next hour may differ */
#define STAIR_RATE_MARGIN  1.1  /* Over the steepest stair, whose times are known to a point only */
#define ONSET_NOISES       3    /* A point that is this near the line was part of the growth */
#define ONSET_LATEST_STEPS 4    /* A window that passed was growing by this many points in */
#define MAX_ONSET_STEPS    400  /* Bounds the search, at 20 times the line's length */
#define PEAK_WARM_UPS      20   /* Peaks are kept for this long, so that a rare one is seen twice */
#define SLOW_POINTS        8    /* To save time, peaks and drips are measured once in this many */

/* And its end. It may pause for the longest of the last three. */
#define STALL_PACE       0.25 /* Growth that gains less than this part of its rate has stopped */
#define HEALTHY_PACE     0.9  /* Below this part it may be ending, and earns no longer pause */
#define STALL_NOISES     8    /* The time to rise by this many noises: a shorter one can't show */
#define STALL_LINE_SHARE 0.25 /* Of the shortest line that shows it, which could hide one */
#define STALL_AGE_SHARE  0.1  /* Of its age: growth that has lasted for long is likely to resume */
