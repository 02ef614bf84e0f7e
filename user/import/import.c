#include "import/import.h"

#include <errno.h>

#include "base/log.h"
#include "import/reader.h"

#define MAX_WRONG_SHARE 0.1

static void read_by_content(struct reader *reader)
{
    const char *head = reader->source.at, *first = head + strspn(head, " \t\n");
    bool json = *first == '{' || (*first == '[' && first[1 + strspn(first + 1, " \t\n")] == '{');
    bool has_json = json || strstr(head, "\n{");
    bool is_watch = has_json && strstr(head, "\"event\"") && strstr(head, "\"sample\"");
    /* Other JSON with an object on each line is read as printed lines. */
    bool is_prometheus = json ? !strstr(first, "\n{") || strstr(head, "\"values\"")
                              : has_json && strstr(head, "\"resultType\"");
    bool is_mprof = text_starts_with(head, "CMDLINE ") || strstr(head, "\nCMDLINE ") ||
                    (text_starts_with(first, "MEM ") && text_is_digit(first[4]));

    if (!*first)
        reader_fail(reader, "the file is empty");
    else if (reader->options->pattern || reader->options->format ||
             !(is_watch || is_prometheus || is_mprof))
        read_rows(reader);
    else if ((is_watch || is_prometheus) && reader->options->column)
        reader_fail(reader, "this is JSON, which has no columns for --column to pick");
    else
        (is_watch ? read_watch : is_prometheus ? read_prometheus : read_mprof)(reader);
}

static void check_result(struct reader *reader)
{
    size_t rows = reader->good_rows + reader->wrong_rows;

    if ((double)reader->wrong_rows > MAX_WRONG_SHARE * (double)rows)
        reader_fail(reader, "%zu of %zu rows are wrong: too many to judge the rest",
                    reader->wrong_rows, rows);
    if (reader->wrong_rows > 1)
        reader_note(reader, "skipped %zu wrong rows of %zu", reader->wrong_rows, rows);
    recording_drop_empty_series(reader->recording);
    if (!reader->recording->series.count)
        reader_fail(reader, "it holds no samples");
}

int import_log(int fd, const char *name, const struct import_options *options,
               struct recording *recording)
{
    struct reader *reader = calloc(1, sizeof(*reader));

    if (!reader) {
        log_error("out of memory");
        return -ENOMEM;
    }
    reader->name = name;
    reader->options = options;
    reader->recording = recording;
    source_open(&reader->source, fd);
    if (!reader_failed(reader))
        read_by_content(reader);
    source_close(&reader->source);
    check_result(reader);

    int err = reader_failed(reader) ? -EINVAL : 0;

    if (err)
        log_error("%s: %s", name, reader->source.error);
    else
        log_info("%s: read as %s", name, reader->taken);
    free(reader);
    return err;
}
