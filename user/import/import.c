#include "import/import.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "import/reader.h"

#define MAX_WRONG_SHARE 0.1

static bool has_line_starting(const char *text, const char *start)
{
    for (const char *at = text; (at = strstr(at, start)); at++)
        if (at == text || at[-1] == '\n')
            return true;
    return false;
}

static int read_by_content(struct reader *reader)
{
    const char *head = source_head(reader->source);
    const char *first = head + strspn(head, " \t\n");
    bool json = *first == '{' || (*first == '[' && first[1 + strspn(first + 1, " \t\n")] == '{');
    int (*read_format)(struct reader *) = read_table;

    if (reader->source->error)
        return 0;
    if (!*first)
        return reader_fail(reader, "the file is empty");
    if (strstr(head, "\"event\"") && (json || has_line_starting(head, "{")))
        read_format = read_watch;
    else if (json || (strstr(head, "\"resultType\"") && has_line_starting(head, "{")))
        read_format = read_prometheus;
    else if (has_line_starting(head, "CMDLINE ") || text_starts_with(first, "MEM "))
        read_format = read_mprof;
    if (read_format != read_table && read_format != read_mprof && reader->options->column)
        return reader_fail(reader, "this is JSON, which has no columns for --column to pick");
    return read_format(reader);
}

static int explain_source_error(const struct reader *reader, int err)
{
    if (err == -EFBIG)
        reader_fail(reader, "larger than %s, the most that is read; cut it or thin it",
                    format_bytes(IMPORT_MAX_BYTES).text);
    else if (err == -EILSEQ)
        reader_fail(reader, "not a text file; save a spreadsheet as CSV, and unpack an archive");
    else if (err == -EMSGSIZE)
        reader_fail(reader, "line %zu is longer than %s", reader->source->line + 1,
                    format_bytes(SOURCE_BUFFER_BYTES).text);
    else if (err == -EBADMSG)
        reader_fail(reader, "its gzip data is damaged or cut short");
    else
        reader_fail(reader, "%s", strerror(-err));
    return err;
}

static int check_result(const struct reader *reader)
{
    size_t rows = reader->good_rows + reader->wrong_rows;

    if ((double)reader->wrong_rows > MAX_WRONG_SHARE * (double)rows)
        return reader_fail(reader, "%zu of %zu rows are wrong: too many to judge the rest",
                           reader->wrong_rows, rows);
    if (reader->wrong_rows > 1)
        reader_note(reader, "skipped %zu wrong rows of %zu", reader->wrong_rows, rows);
    recording_drop_empty_series(reader->recording);
    return reader->recording->series.count ? 0 : reader_fail(reader, "it holds no samples");
}

int import_log(int fd, const char *name, const struct import_options *options,
               struct recording *recording)
{
    struct log_source source;
    struct reader reader = {name, options, &source, recording, 0, 0};
    int err = source_open(&source, fd, IMPORT_MAX_BYTES);

    if (err)
        return explain_source_error(&reader, err);
    err = read_by_content(&reader);
    if (source.error)
        err = explain_source_error(&reader, source.error);
    source_close(&source);
    return err ? err : check_result(&reader);
}
