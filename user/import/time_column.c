/* Chooses the column of times or steps, and its unit. */
#include <math.h>

#include "import/column_roles.h"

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

    for (size_t i = 0; i < layout->column_count; i++)
        if (layout->columns[i].heading.role == ROLE_KEY)
            subjects = MAX(subjects, layout->columns[i].seen.period);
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

static enum fitness fitness_as_time(const struct layout *layout, size_t index)
{
    const struct column_study *seen = &layout->columns[index].seen;
    enum role role = layout->columns[index].heading.role;

    if (index == STAMP_COLUMN)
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
    return index == 0 && role == ROLE_UNKNOWN && is_ordered(seen) && !seen->has_sizes ? FIT_UNNAMED
                                                                                      : UNFIT;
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

size_t best_time_column(const struct layout *layout)
{
    size_t best = fitness_as_time(layout, STAMP_COLUMN) ? STAMP_COLUMN : NO_COLUMN;
    enum fitness best_fitness = best == NO_COLUMN ? UNFIT : FIT_STAMP;

    for (size_t i = 0; i < layout->column_count; i++) {
        const struct column_study *seen = &layout->columns[i].seen;
        enum fitness fitness = i == layout->memory_column ? UNFIT : fitness_as_time(layout, i);

        if (fitness > best_fitness || (fitness && fitness == best_fitness &&
                                       is_finer(layout, seen, &layout->columns[best].seen))) {
            best = i;
            best_fitness = fitness;
        }
    }
    return best;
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

void choose_time_unit(const struct layout *layout, struct column_roles *roles)
{
    const struct import_options *options = layout->reader->options;
    struct recording *recording = layout->reader->recording;
    bool unit_given = options->time_unit_seconds > 0;

    roles->unit_seconds = unit_given ? options->time_unit_seconds : 1;
    if (roles->time_column == NO_COLUMN) {
        recording->by_step = !unit_given;
        if (recording->by_step && !options->by_step)
            reader_note(layout->reader,
                        "no times or steps, so each sample is a step (--time-column "
                        "names them; --time-unit 5s says how far apart samples are)");
        return;
    }

    const struct column *column = &layout->columns[roles->time_column];
    bool counts_steps = fitness_as_time(layout, roles->time_column) == FIT_STEP;

    recording->steps_restart = counts_steps && layout->shape == SHAPE_PRINTED;
    if (column->seen.content == CONTENT_DATETIME || roles->time_column == STAMP_COLUMN) {
        for (size_t i = layout->column_count;
             layout->shape == SHAPE_TABLE && !column->seen.has_date && i-- > 0;)
            if (layout->columns[i].seen.has_date && !layout->columns[i].seen.has_time)
                roles->date_column = i;
    } else if (options->by_step || (counts_steps && !unit_given)) {
        recording->by_step = true;
    } else if (!unit_given) {
        roles->unit_seconds = time_unit(layout, column);
    }
}
