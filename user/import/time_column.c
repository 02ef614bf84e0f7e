/* Chooses the column of times or steps, and its unit. */
#include "import/layout.h"

#define EPOCH_SECONDS 1e9 /* September 2001 */

static bool is_epoch(const struct column_study *seen)
{
    double power = floor(log10(seen->lowest / EPOCH_SECONDS) / 3);

    return seen->lowest >= EPOCH_SECONDS && seen->highest < 4 * EPOCH_SECONDS * pow(1000, power);
}

/* Nearly always moves one way. */
static bool is_ordered(const struct column_study *seen)
{
    return MIN(seen->rises, seen->falls) * 10 <= MAX(seen->rises, seen->falls) &&
           seen->rises + seen->falls > 0;
}

/* A few dates or epochs among many rows, which are better counted. */
static bool is_coarse(const struct layout *layout, const struct column_study *seen)
{
    size_t subjects = 1;

    FOR_EACH_COLUMN(column, layout)
        if (column->heading.role == ROLE_KEY)
            subjects = MAX(subjects, column->seen.period);
    return seen->changes == 0 ||
           (seen->changes < 10 && layout->row_count > 2 * (seen->changes + 1) * subjects);
}

enum fitness {
    UNFIT,
    FIT_UNNAMED,
    FIT_UNORDERED_TIME,
    FIT_STAMP,
    FIT_STEP,
    FIT_TIME,
    FIT_DATE,
    FIT_DATETIME
};

static enum fitness fitness_as_time(const struct layout *layout, const struct column *column)
{
    const struct column_study *seen = &column->seen;
    enum role role = column->heading.role;

    if (column == &layout->stamp)
        return is_coarse(layout, seen) ? UNFIT : FIT_STAMP;
    if (layout->shape != SHAPE_TABLE && role != ROLE_TIME && role != ROLE_STEP)
        return UNFIT;
    /* A printed figure must be on nearly every row, and a time must not go up and down. */
    if (layout->shape == SHAPE_PRINTED &&
        (10 * seen->counts[seen->content] < 9 * layout->row_count || is_coarse(layout, seen) ||
         seen->falls * (role == ROLE_TIME && !is_epoch(seen) ? 50 : 2) > seen->rises))
        return UNFIT;
    if (seen->content == CONTENT_DATETIME)
        return layout->shape == SHAPE_TOOL ? UNFIT : seen->has_time ? FIT_DATETIME : FIT_DATE;
    if (seen->content != CONTENT_NUMBER || layout->column_count == 1)
        return UNFIT;
    /* A time that goes up and down is more likely how long each step took. */
    if (role == ROLE_TIME)
        return is_ordered(seen) || is_epoch(seen) ? FIT_TIME : FIT_UNORDERED_TIME;
    if (role == ROLE_STEP)
        return is_epoch(seen) ? FIT_TIME : FIT_STEP;
    /* With --time-unit 30s, a first column that starts high and leaps is no count of those. */
    if (layout->reader->options->time_unit_seconds > 1 && seen->lowest > 1000 &&
        seen->highest - seen->lowest > 10 * (double)layout->row_count)
        return UNFIT;
    if (column != layout->columns || role != ROLE_UNKNOWN || seen->has_sizes)
        return UNFIT;
    return is_ordered(seen) ? FIT_UNNAMED : UNFIT;
}

/* Of "epoch,step", the one that moves more often. Only a printed step may start anew. */
static bool is_finer(const struct layout *layout, const struct column_study *seen,
                     const struct column_study *other)
{
    if (layout->shape == SHAPE_PRINTED)
        return seen->changes > other->changes ||
               (seen->changes == other->changes && seen->highest > other->highest);
    return other->period && seen->changes > other->changes && is_ordered(seen) &&
           (!seen->period || !seen->falls);
}

static struct column *best_time_column(struct layout *layout)
{
    struct column *best = &layout->stamp;
    enum fitness best_fitness = fitness_as_time(layout, best);

    FOR_EACH_COLUMN(column, layout) {
        enum fitness fitness = column == layout->memory ? UNFIT : fitness_as_time(layout, column);

        if (fitness > best_fitness ||
            (fitness == best_fitness && is_finer(layout, &column->seen, &best->seen))) {
            best = column;
            best_fitness = fitness;
        }
    }
    return best_fitness ? best : NULL;
}

static double time_unit(const struct layout *layout, const struct column *column)
{
    const struct column_study *seen = &column->seen;
    /* Spreadsheets count days from 1900. */
    bool serial_days = seen->lowest > 36000 && seen->highest < 73000 && layout->row_count > 2 &&
                       (seen->highest - seen->lowest) / (double)layout->row_count < 0.02;

    if (column->heading.unit_seconds > 0)
        return column->heading.unit_seconds;
    if (is_epoch(seen))
        return pow(1000, -floor(log10(seen->lowest / EPOCH_SECONDS) / 3));
    if (!seen->has_others)
        reader_note(layout->reader,
                    "took '%s' as the time in %s (--time-unit sets it, or says steps)",
                    column->name, serial_days ? "days" : "seconds");
    return serial_days ? 86400 : 1;
}

void choose_time(struct layout *layout)
{
    const struct import_options *options = layout->reader->options;
    struct recording *recording = layout->reader->recording;
    const struct column *time = layout->time = layout->time ?: best_time_column(layout);
    bool unit_given = options->time_unit_seconds > 0;
    bool counts_steps = time && fitness_as_time(layout, time) == FIT_STEP;

    layout->unit_seconds = unit_given ? options->time_unit_seconds : 1;
    recording->steps_restart = counts_steps && layout->shape == SHAPE_PRINTED;
    if (!time) {
        recording->by_step = !unit_given;
        if (recording->by_step && !options->by_step)
            reader_note(layout->reader,
                        "no times or steps, so each sample is a step (--time-column "
                        "names them; --time-unit 5s says how far apart samples are)");
    } else if (time->seen.content == CONTENT_DATETIME) {
        if (layout->shape == SHAPE_TABLE && !time->seen.has_date)
            layout->date = FIND_COLUMN(date, layout, date->seen.has_date && !date->seen.has_time);
    } else if (options->by_step || (counts_steps && !unit_given)) {
        recording->by_step = true;
    } else if (!unit_given) {
        layout->unit_seconds = time_unit(layout, time);
    }
}
