#include "import/column_roles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define SURELY_BYTES  1e7 /* With no unit, a column that reaches this is taken to be in bytes */
#define MAX_GPUS      16
#define EPOCH_SECONDS 1e9 /* September 2001 */

struct column_list {
    char text[400];
};

/* By number and name, or by number and first value. */
static struct column_list list_columns(const struct table_layout *layout)
{
    struct column_list list = {""};

    for (size_t i = 0; i < layout->column_count; i++) {
        const struct column *column = &layout->columns[i];

        text_append(list.text, sizeof(list.text), "%s%zu '%.40s'", i ? ", " : "", i + 1,
                    column->named ? column->name : column->example);
    }
    return list;
}

/* By its name, which may leave out a unit in brackets, or else by its number. */
static int find_column(const struct reader *reader, const struct table_layout *layout,
                       const char *wanted, size_t *found)
{
    size_t length = strlen(wanted);
    char *end;

    for (*found = 0; *found < layout->column_count; ++*found)
        if (strcmp(layout->columns[*found].name, wanted) == 0)
            return 0;
    for (*found = 0; *found < layout->column_count; ++*found) {
        const char *name = layout->columns[*found].name;

        if (strncasecmp(name, wanted, length) == 0 &&
            strchr("([", name[length + strspn(name + length, " ")]))
            return 0;
    }
    *found = strtoul(wanted, &end, 10) - 1;
    if (!*end && *found < layout->column_count)
        return 0;
    return reader_fail(reader, "no column '%s'; there are %s", wanted, list_columns(layout).text);
}

static bool is_epoch(const struct column *column)
{
    double power = floor(log10(column->lowest / EPOCH_SECONDS) / 3);

    return column->lowest >= EPOCH_SECONDS &&
           column->highest < 4 * EPOCH_SECONDS * pow(1000, power);
}

enum fitness { UNFIT, FIT_UNNAMED, FIT_UNORDERED_TIME, FIT_STEP, FIT_TIME, FIT_DATE, FIT_DATETIME };

static enum fitness fitness_as_time(const struct table_layout *layout, size_t index)
{
    const struct column *column = &layout->columns[index];
    enum role role = column->heading.role;

    if (column->content == CONTENT_DATETIME)
        return column->has_time ? FIT_DATETIME : FIT_DATE;
    if (column->content != CONTENT_NUMBER || layout->column_count == 1)
        return UNFIT;
    /* A time that goes up and down is more likely how long each step took. */
    if (role == ROLE_TIME)
        return column->ordered || is_epoch(column) ? FIT_TIME : FIT_UNORDERED_TIME;
    if (role == ROLE_STEP)
        return is_epoch(column) ? FIT_TIME : FIT_STEP;
    return index == 0 && role == ROLE_UNKNOWN && column->ordered && !column->cells_have_sizes
               ? FIT_UNNAMED
               : UNFIT;
}

static size_t best_time_column(const struct table_layout *layout)
{
    size_t best = NO_COLUMN;
    enum fitness best_fitness = UNFIT;

    for (size_t i = 0; i < layout->column_count; i++) {
        enum fitness fitness = fitness_as_time(layout, i);
        /* Of "epoch,step", the one that moves with every row. */
        bool finer = fitness && fitness == best_fitness && layout->columns[best].repeats &&
                     !layout->columns[i].repeats && layout->columns[i].ordered;

        if (fitness > best_fitness || finer) {
            best = i;
            best_fitness = fitness;
        }
    }
    return best;
}

static double time_unit(const struct reader *reader, const struct table_layout *layout,
                        const struct column *column)
{
    /* Spreadsheets count days from 1900. */
    bool serial_days = column->lowest > 36000 && column->highest < 73000 && layout->row_count > 2 &&
                       (column->highest - column->lowest) / (double)layout->row_count < 0.02;

    if (reader->options->time_unit_seconds > 0)
        return reader->options->time_unit_seconds;
    if (column->heading.unit_seconds > 0)
        return column->heading.unit_seconds;
    if (is_epoch(column))
        return pow(1000, -floor(log10(column->lowest / EPOCH_SECONDS) / 3));
    if (!column->cells_have_others)
        reader_note(reader, "took '%s' as the time in %s (--time-unit sets it)", column->name,
                    serial_days ? "days" : "seconds");
    return serial_days ? 86400 : 1;
}

static int choose_time(struct reader *reader, const struct table_layout *layout,
                       struct column_roles *roles)
{
    const struct import_options *options = reader->options;

    roles->time_column = best_time_column(layout);
    if (options->time_column) {
        int err = find_column(reader, layout, options->time_column, &roles->time_column);

        if (err)
            return err;
    }
    roles->unit_seconds = options->time_unit_seconds > 0 ? options->time_unit_seconds : 1;
    if (roles->time_column == NO_COLUMN) {
        reader->recording->by_step = !(options->time_unit_seconds > 0);
        if (reader->recording->by_step && !options->by_step)
            reader_note(reader, "no column of times or steps, so each row is a step (--time-column "
                                "names one; --time-unit 5s says how far apart rows are)");
        return 0;
    }

    const struct column *column = &layout->columns[roles->time_column];

    if (column->content == CONTENT_DATETIME) {
        for (size_t i = layout->column_count; !column->has_date && i-- > 0;)
            if (layout->columns[i].has_date && !layout->columns[i].has_time)
                roles->date_column = i;
    } else if (options->by_step || (fitness_as_time(layout, roles->time_column) == FIT_STEP &&
                                    !(options->time_unit_seconds > 0))) {
        reader->recording->by_step = true;
    } else {
        roles->unit_seconds = time_unit(reader, layout, column);
    }
    return 0;
}

enum merit { MERIT_NONE, MERIT_UNKNOWN, MERIT_SIDE, MERIT_MEMORY, MERIT_NVIDIA_SMI };

static enum merit merit_as_memory(const struct table_layout *layout,
                                  const struct column_roles *roles, size_t index)
{
    const struct column *column = &layout->columns[index];
    enum role role = column->heading.role;
    /* A column may be empty for longer than the rows that were looked at. */
    bool numeric =
        column->content == CONTENT_NUMBER || (column->content == CONTENT_NONE && column->named);

    if (index == roles->time_column || !numeric ||
        (column->cells_have_others && !column->cells_have_sizes))
        return MERIT_NONE;
    if (column->heading.from_nvidia_smi)
        return MERIT_NVIDIA_SMI;
    if (role == ROLE_MEMORY)
        return MERIT_MEMORY;
    if (role == ROLE_SIDE_MEMORY)
        return MERIT_SIDE;
    if (column->cells_have_sizes && role != ROLE_OTHER)
        return MERIT_MEMORY;
    /* A table's own row numbers stand first, under no name. */
    if (role != ROLE_UNKNOWN || (index == 0 && layout->has_header && !column->named))
        return MERIT_NONE;
    return MERIT_UNKNOWN;
}

/* Grafana names its columns for pods and queries, so a word in one of them says little. */
static bool is_grafana(const struct table_layout *layout, const struct column_roles *roles)
{
    return roles->time_column == 0 && strcasecmp(layout->columns[0].name, "Time") == 0;
}

static int choose_measures(const struct reader *reader, const struct table_layout *layout,
                           struct column_roles *roles)
{
    enum merit best = MERIT_UNKNOWN;
    char left_out[200] = "";

    for (size_t i = 0; i < layout->column_count; i++)
        best = MAX(best, merit_as_memory(layout, roles, i));
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct column *column = &layout->columns[i];
        enum merit merit = merit_as_memory(layout, roles, i);
        bool like_the_rest = merit && is_grafana(layout, roles) &&
                             (column->content == CONTENT_NONE || column->cells_have_sizes ||
                              column->highest >= SURELY_BYTES);

        if (merit == best || like_the_rest)
            roles->measures[roles->measure_count++].column = i;
        else if (merit && best != MERIT_NVIDIA_SMI)
            text_append(left_out, sizeof(left_out), "%s'%.40s'", *left_out ? ", " : "",
                        column->name);
    }
    if (roles->measure_count == 0 || (roles->measure_count > 1 && !layout->has_header))
        return reader_fail(reader, "%s which column is the memory; pick one with --column N: %s",
                           layout->has_header ? "nothing says" : "no header says",
                           list_columns(layout).text);
    if (*left_out)
        reader_note(reader, "left out %s (--column picks a column)", left_out);
    else if (best == MERIT_UNKNOWN && roles->measure_count > 1)
        reader_note(reader, "no name says which column is memory; took each (--column picks one)");
    return 0;
}

static int choose_units(const struct reader *reader, const struct table_layout *layout,
                        struct column_roles *roles)
{
    const struct column *unitless = NULL;
    double highest = 0;

    for (struct measure *measure = roles->measures;
         measure < roles->measures + roles->measure_count; measure++) {
        const struct column *column = &layout->columns[measure->column];

        if (*column->unclear_number)
            return reader_fail(reader,
                               "'%s' in '%s' may have a decimal mark or a thousands separator; "
                               "give the decimal mark with --decimal . or --decimal ,",
                               column->unclear_number, column->name);
        measure->unit_bytes = reader->options->unit_bytes > 0 ? reader->options->unit_bytes
                                                              : column->heading.unit_bytes;
        if (measure->unit_bytes > 0 || column->cells_have_sizes)
            continue;
        measure->unit_bytes = 1;
        if (column->content != CONTENT_NONE && (!unitless || column->highest > highest)) {
            unitless = column;
            highest = column->highest;
        }
    }
    if (unitless && !(highest >= SURELY_BYTES))
        return reader_fail(reader,
                           "nothing gives the unit of '%s', where the first value is %s; add "
                           "--unit B, KiB, MiB or GiB%s",
                           unitless->name, unitless->example,
                           roles->measure_count > 1 ? ", and pick one with --column" : "");
    if (unitless)
        reader_note(reader, "nothing gives the unit; took bytes, by the size of the numbers "
                            "(--unit sets it)");
    return 0;
}

/* A column that never repeats only numbers the rows, and numbers under "gpu" may measure it. */
static bool tells_rows_apart(const struct column *column)
{
    return column->repeats &&
           (column->content != CONTENT_NUMBER || strcasestr(column->name, "id") ||
            strcasestr(column->name, "index") || strcasestr(column->name, "rank") ||
            (column->lowest == 0 && column->highest < MAX_GPUS));
}

static void choose_keys(const struct table_layout *layout, struct column_roles *roles)
{
    bool nvidia_smi = layout->columns[roles->measures[0].column].heading.from_nvidia_smi;
    bool has_gpu = false;

    for (size_t i = 0; i < layout->column_count; i++) {
        const struct column *column = &layout->columns[i];
        bool is_gpu =
            nvidia_smi && strcasecmp(column->name, "pid") != 0 && !strcasestr(column->name, "host");

        if (nvidia_smi && strcasestr(column->name, "memory.total"))
            roles->limit_column = i;
        if (column->heading.role != ROLE_KEY || i == roles->time_column ||
            i == roles->measures[0].column || roles->key_count == MAX_KEYS)
            continue;
        /* A GPU's model tells none apart, and one of its other names is enough. */
        if (is_gpu && (has_gpu || strcasestr(column->name, "name")))
            continue;
        if (!nvidia_smi && !tells_rows_apart(column))
            continue;
        has_gpu |= is_gpu;
        roles->keys[roles->key_count++] = i;
    }
    roles->gpus_take_turns = nvidia_smi && roles->key_count == 0 &&
                             roles->time_column != NO_COLUMN &&
                             layout->columns[roles->time_column].content == CONTENT_DATETIME;
}

int column_roles_choose(struct reader *reader, const struct table_layout *layout,
                        struct column_roles *roles)
{
    *roles = (struct column_roles){.date_column = NO_COLUMN, .limit_column = NO_COLUMN};

    int err = choose_time(reader, layout, roles);

    if (!err && reader->options->column)
        err = find_column(reader, layout, reader->options->column,
                          &roles->measures[roles->measure_count++].column);
    else if (!err)
        err = choose_measures(reader, layout, roles);
    if (!err)
        err = choose_units(reader, layout, roles);
    if (!err)
        choose_keys(layout, roles);
    return err;
}
