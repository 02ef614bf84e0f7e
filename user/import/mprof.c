/* memory_profiler's files: "MEM mebibytes time" lines, after a CMDLINE line for each run. */
#include "import/cells.h"
#include "import/reader.h"

struct run {
    unsigned number;
    struct recorded_series *series;
};

/* The run is named for its script, or else its program. Arguments may hold secrets. */
static void begin_run(struct reader *reader, struct run *run, char *command)
{
    char name[SERIES_NAME_SIZE], *word = strtok_r(command, " ", &command), *program = word;

    while (word && !text_ends_with(word, ".py"))
        word = strtok_r(NULL, " ", &command);
    text_format(name, sizeof(name), "run %u", ++run->number);
    if (program)
        LIST_ADD(name, ": ", "%s", text_base_name(word ?: program));
    run->series = reader_series(reader, name, SIGNAL_HOST);
}

/* A child's line has the child's number first. */
static void read_sample(struct reader *reader, struct run *run, char *text, bool of_child)
{
    char name[SERIES_NAME_SIZE] = "", *cells[MAX_COLUMNS];
    struct sample sample = {NAN, NAN};

    if (cells_split(text, ' ', cells) == (of_child ? 3 : 2))
        sample =
            (struct sample){number_alone(cells[of_child + 1]), number_alone(cells[of_child]) * MIB};
    if (isnan(sample.bytes) || isnan(sample.seconds)) {
        reader_wrong_row(reader, "expected a size and a time");
        return;
    }
    if (!run->series)
        begin_run(reader, run, name);
    if (of_child)
        text_format(name, sizeof(name), "run %u, child %s", run->number, cells[0]);
    reader->good_rows++;
    reader_add(reader, of_child ? reader_series(reader, name, SIGNAL_HOST) : run->series, sample);
}

void read_mprof(struct reader *reader)
{
    const char *children = reader->options->column;
    struct run run = {0};
    bool has_children = false;

    if (children && strcmp(children, "children") != 0)
        reader_fail(reader, "the only --column that an mprof file takes is 'children'");
    for (char *line; (line = source_line(&reader->source));) {
        const char *kind = strtok_r(line, " \t", &line) ?: "";

        reader->line = reader->source.line;
        has_children |= strcmp(kind, "CHLD") == 0;
        if (strcmp(kind, children ? "CHLD" : "MEM") == 0)
            read_sample(reader, &run, line, children);
        else if (strcmp(kind, "CMDLINE") == 0)
            begin_run(reader, &run, line);
        else if (*kind && !word_in(kind, "MEM CHLD FUNC"))
            reader_wrong_row(reader, "'%.40s' is not from mprof", kind);
    }
    if (has_children && !children)
        reader_note(reader, "left out the child processes (--column children judges them)");
    reader_took(reader, "mprof; time: its own; subject: each run; memory: its own, in MiB");
}
