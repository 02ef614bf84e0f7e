/* The answer to Prometheus's query_range: {"data": {"result": [{"metric", "values"}, ...]}}. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "import/heading.h"
#include "import/reader.h"
#include "import/scanner.h"

struct query {
    struct reader *reader;
    struct scanner scanner;
    bool has_result;
    bool unit_noted;
    int err;
};

struct metric {
    char name[SERIES_NAME_SIZE];
    char telling[SERIES_NAME_SIZE]; /* The labels that people know a series by */
    char others[SERIES_NAME_SIZE];
};

static void read_labels(struct scanner *scanner, struct metric *metric)
{
    while (scanner_next_member(scanner)) {
        char key[64];

        text_copy(key, sizeof(key), scanner->text);

        const char *value = scanner_value(scanner);
        char *labels = word_in(key, "namespace pod container job_id pid comm instance gpu device "
                                    "signal kind")
                           ? metric->telling
                           : metric->others;

        if (strcmp(key, "__name__") == 0)
            text_copy(metric->name, sizeof(metric->name), value);
        else
            text_append(labels, SERIES_NAME_SIZE, "%s%s=\"%s\"", *labels ? "," : "", key, value);
    }
}

/* Bytes are Prometheus's convention, but a query can scale them, and then the name is gone. */
static double unit_of(struct query *query, const struct heading *heading)
{
    if (query->reader->options->unit_bytes > 0)
        return query->reader->options->unit_bytes;
    if (heading->unit_bytes > 0)
        return heading->unit_bytes;
    if (!query->unit_noted)
        reader_note(query->reader, "no metric name gives the unit; took bytes (--unit sets it)");
    query->unit_noted = true;
    return 1;
}

static void read_values(struct query *query, const struct metric *metric)
{
    struct scanner *scanner = &query->scanner;
    struct heading heading = heading_parse(metric->name);
    const char *labels = *metric->telling ? metric->telling : metric->others;
    double unit = unit_of(query, &heading);
    struct recorded_series *series;
    char name[SERIES_NAME_SIZE];

    text_format(name, sizeof(name), *labels || !*metric->name ? "%s{%s}" : "%s%s", metric->name,
                labels);
    query->err = reader_new_series(query->reader, name, heading.signal, &series);
    while (!query->err && scanner_next_element(scanner)) {
        double pair[2] = {NAN, NAN};
        size_t count = 0;

        if (scanner_enter(scanner, '['))
            while (scanner_next_element(scanner))
                pair[count++ > 0] = scanner_number(scanner);
        scanner->failed |= count != 2;
        if (scanner->failed || isnan(pair[1]))
            continue;
        query->reader->good_rows++;
        query->err = reader_add(query->reader, scanner->source->line + 1, series,
                                (struct sample){pair[0], pair[1] * unit});
    }
    scanner->failed |= query->err != 0;
}

static void read_series(struct query *query)
{
    struct scanner *scanner = &query->scanner;
    struct metric metric = {0};

    while (!query->err && scanner_next_member(scanner)) {
        if (scanner_key_is(scanner, "value")) {
            query->err = reader_fail(query->reader, "this is an instant query; use query_range");
        } else if (scanner_key_is(scanner, "metric")) {
            if (scanner_enter(scanner, '{'))
                read_labels(scanner, &metric);
        } else if (!scanner_key_is(scanner, "values")) {
            scanner_value(scanner);
        } else if (scanner_enter(scanner, '[')) {
            read_values(query, &metric);
        }
    }
}

static void read_result(struct query *query)
{
    query->has_result = true;
    if (!scanner_enter(&query->scanner, '['))
        return;
    while (!query->err && scanner_next_element(&query->scanner))
        if (scanner_enter(&query->scanner, '{'))
            read_series(query);
}

/* The whole answer, or just its "data". */
static void read_answer(struct query *query)
{
    struct scanner *scanner = &query->scanner;

    for (int depth = scanner_enter(scanner, '{'); depth > 0 && !query->err;) {
        if (!scanner_next_member(scanner))
            depth--;
        else if (scanner_key_is(scanner, "data") && depth == 1)
            depth += scanner_enter(scanner, '{');
        else if (scanner_key_is(scanner, "result"))
            read_result(query);
        else if (scanner_key_is(scanner, "error"))
            query->err = reader_fail(query->reader, "the query failed: %s", scanner_value(scanner));
        else
            scanner_value(scanner);
    }
}

int read_prometheus(struct reader *reader)
{
    struct query query = {.reader = reader, .scanner = {.source = reader->source}};

    for (char next; !query.err && (next = scanner_peek(&query.scanner));) {
        if (next == '[')
            read_result(&query);
        else if (next == '{')
            read_answer(&query);
        else
            scanner_recover(&query.scanner); /* Such as the headers that curl -i prints */
    }
    if (query.err || reader->source->error)
        return query.err;
    if (query.scanner.failed)
        return reader_fail(reader, "line %zu: the JSON is wrong or cut short, near '%.40s'",
                           reader->source->line + 1, query.scanner.text);
    if (!query.has_result)
        return reader_fail(reader,
                           "this JSON is not from watch --json or Prometheus's query_range");
    return 0;
}
