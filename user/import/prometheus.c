/*
 * The answer to Prometheus's query_range: {"data": {"result": [{"metric", "values"}, ...]}}. It is
 * parsed as it streams by, since a tree of a million samples would take hundreds of megabytes.
 */
#include <yajl/yajl_parse.h>

#include "import/cells.h"
#include "import/reader.h"

/* The labels that people know a series by. */
#define TELLING "namespace pod container job_id pid comm instance gpu device signal kind"

struct query {
    struct reader *reader;
    size_t depth;
    char key[64]; /* Of the value at hand; empty in an array */
    bool has_result, lacks_unit;

    /* The series at hand. Its name, and so its unit, may follow its values. */
    size_t series_depth; /* Of its keys; 0 until one is seen */
    enum { IN_NEITHER, IN_METRIC, IN_VALUES } part;
    char metric[SERIES_NAME_SIZE], telling[SERIES_NAME_SIZE], others[SERIES_NAME_SIZE];
    ARRAY_OF(struct sample) samples;
    double pair[2];
    size_t pair_count;
};

static int on_number(void *context, const char *start, size_t length)
{
    struct query *query = context;
    char text[SERIES_NAME_SIZE];

    text_copy_part(text, sizeof(text), start, start + length);
    if (query->part == IN_VALUES) {
        double number = query->pair[query->pair_count++ > 0] = number_alone(text);

        if (isnan(number) && !cell_is_missing(text) && !strstr(text, "Inf"))
            query->pair_count += 2; /* So it is no pair */
    } else if (query->part == IN_METRIC && strcmp(query->key, "__name__") == 0) {
        text_copy(query->metric, sizeof(query->metric), text);
    } else if (query->part == IN_METRIC && word_in(query->key, TELLING)) {
        LIST_ADD(query->telling, ",", "%s=\"%s\"", query->key, text);
    } else if (query->part == IN_METRIC) {
        LIST_ADD(query->others, ",", "%s=\"%s\"", query->key, text);
    } else if (strcmp(query->key, "error") == 0 && query->depth <= 2) {
        return reader_fail(query->reader, "the query failed: %s", text);
    }
    return true;
}

static int on_string(void *query, const unsigned char *start, size_t length)
{
    return on_number(query, (const char *)start, length);
}

static int on_null(void *query)
{
    return on_number(query, "", 0);
}

static int on_key(void *context, const unsigned char *start, size_t length)
{
    struct query *query = context;

    text_copy_part(query->key, sizeof(query->key), (const char *)start,
                   (const char *)start + length);
    return true;
}

static int on_start(void *context)
{
    struct query *query = context;

    if (!query->part && word_in(query->key, "metric values")) {
        query->part = *query->key == 'm' ? IN_METRIC : IN_VALUES;
        query->series_depth = query->depth;
    }
    if (strcmp(query->key, "value") == 0)
        return reader_fail(query->reader, "this is an instant query; use query_range");
    query->has_result |= query->part || strcmp(query->key, "result") == 0;
    query->depth++;
    *query->key = '\0';
    return true;
}

static void add_series(struct query *query)
{
    struct reader *reader = query->reader;
    struct heading heading = heading_parse(query->metric);
    const char *labels = *query->telling ? query->telling : query->others;
    double unit =
        reader->options->unit_bytes > 0 ? reader->options->unit_bytes : heading.unit_bytes;
    char name[SERIES_NAME_SIZE];

    query->lacks_unit |= unit == 0;
    unit = unit > 0 ? unit : 1;
    text_format(name, sizeof(name), *labels || !*query->metric ? "%s{%s}" : "%s%s", query->metric,
                labels);

    struct recorded_series *series = reader_new_series(reader, name, &heading);

    ARRAY_EACH(sample, &query->samples)
        reader_add(reader, series, (struct sample){sample->seconds, sample->bytes * unit});
    reader->good_rows += query->samples.count;
    query->samples.count = query->series_depth = 0;
    *query->metric = *query->telling = *query->others = '\0';
}

/* Stops the parser at the end of an answer. */
static int on_end(void *context)
{
    struct query *query = context;
    struct sample sample = {query->pair[0], query->pair[1]};

    if (--query->depth == query->series_depth)
        query->part = IN_NEITHER;
    else if (query->depth < query->series_depth)
        add_series(query);
    else if (query->part == IN_VALUES && query->pair_count != 2)
        reader_wrong_row(query->reader, "expected a time and a number");
    else if (query->part == IN_VALUES && !isnan(sample.bytes) &&
             !ARRAY_ADD(&query->samples, RECORDING_MAX_SAMPLES, sample))
        reader_fail(query->reader, "too many samples; ask for a longer step");
    query->pair_count = 0;
    *query->key = '\0';
    return query->depth > 0;
}

/* The parser gets a line at a time, so that a wrong row's line is known. */
static void read_answer(struct query *query, struct log_source *source)
{
    static const yajl_callbacks callbacks = {on_null,   NULL,      NULL,     NULL,
                                             on_number, on_string, on_start, on_key,
                                             on_end,    on_start,  on_end};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, query);
    yajl_status status = yajl_status_ok;

    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_config(parser, yajl_allow_comments, 1);
    while (status == yajl_status_ok && source_ahead(source)) {
        size_t length = (size_t)((strchr(source->at, '\n') ?: source->end - 1) - source->at) + 1;

        query->reader->line = source->line + 1;
        status = yajl_parse(parser, (unsigned char *)source->at, length);
        source_take(source, status == yajl_status_ok ? length : yajl_get_bytes_consumed(parser));
    }
    yajl_free(parser);
    if (status != yajl_status_client_canceled)
        source_fail(source, "line %zu: the JSON is wrong or cut short", query->reader->line);
}

void read_prometheus(struct reader *reader)
{
    struct query query = {.reader = reader};

    for (const char *at; (at = source_ahead(&reader->source));) {
        at += strspn(at, " \t");
        if (*at == '{' || *at == '[')
            read_answer(&query, &reader->source);
        else
            source_line(&reader->source); /* Such as the headers that curl -i prints */
    }
    free(query.samples.items);
    if (!query.has_result)
        reader_fail(reader, "this JSON is not from watch --json or Prometheus's query_range");
    /* Bytes are Prometheus's convention, but a query can scale them, and then the name is gone. */
    if (query.lacks_unit)
        reader_note(reader, "no metric name gives the unit; took bytes (--unit sets it)");
    reader_took(reader, "Prometheus's answer; time: its own; subject: each result; memory: values");
}
