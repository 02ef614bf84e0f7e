/* memcreep analyze: judges a recorded log. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"
#include "growth/detector.h"
#include "growth/replay.h"
#include "import/cells.h"
#include "import/import.h"
#include "output/analysis.h"
#include "output/html.h"

#define DEFAULT_SPAN_ROWS 20

struct request {
    const char *path;
    const char *min_span_text; /* A duration or a count of rows: the file decides which */
    double min_span;
    double min_growth_bytes;
    double limit_bytes;
    const char *html;
    bool json;
    bool fail_on_growth;
    regex_t pattern;
    struct import_options import;
};

/* The options that settle what a file leaves open, as they were typed. */
struct spellings {
    const char *pattern;
    const char *unit;
    const char *time_unit;
    const char *decimal_mark;
    const char *date_order;
};

/* Returns NULL, or what is wrong. */
static const char *settle(struct import_options *import, const struct spellings *typed)
{
    if (typed->unit) {
        import->unit_bytes = unit_bytes(typed->unit);
        if (!(import->unit_bytes > 0) &&
            (parse_size(typed->unit, &import->unit_bytes) || import->unit_bytes <= 0))
            return "--unit needs B, KiB, MiB, GiB, or a size like 4096 for pages";
    }
    if (typed->time_unit) {
        import->by_step = !strcmp(typed->time_unit, "steps") || !strcmp(typed->time_unit, "step");
        import->time_unit_seconds = unit_seconds(typed->time_unit);
        if (!import->by_step && !(import->time_unit_seconds > 0) &&
            (parse_duration(typed->time_unit, &import->time_unit_seconds) ||
             import->time_unit_seconds <= 0))
            return "--time-unit needs ms, s, min, h, steps, or a duration like 5s";
    }
    if (typed->decimal_mark) {
        if (strcmp(typed->decimal_mark, ".") != 0 && strcmp(typed->decimal_mark, ",") != 0)
            return "--decimal needs a point or a comma";
        import->decimal_mark = *typed->decimal_mark;
    }
    if (typed->date_order) {
        if (strcmp(typed->date_order, "dmy") != 0 && strcmp(typed->date_order, "mdy") != 0)
            return "--date-order needs dmy or mdy";
        import->date_order =
            *typed->date_order == 'd' ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
    }
    return NULL;
}

static int compile_pattern(const struct command *command, const char *text, struct request *request)
{
    char wrong[128] = "it has no group in brackets for the memory figure";

    /* regcomp() would take these for something else, and never match. */
    if (strstr(text, "\\d") || strstr(text, "(?"))
        return command_misused(command,
                               "--pattern is in grep -E's syntax: write [0-9] for \\d, and no (?");

    int err = regcomp(&request->pattern, text, REG_EXTENDED);

    if (!err && request->pattern.re_nsub > 0) {
        request->import.pattern = &request->pattern;
        return OPTIONS_PARSED;
    }
    if (err)
        regerror(err, &request->pattern, wrong, sizeof(wrong));
    else
        regfree(&request->pattern);
    return command_misused(command, "--pattern '%s' is wrong: %s", text, wrong);
}

static int parse_request(const struct command *command, int argc, char **argv,
                         struct request *request)
{
    struct spellings typed = {0};
    const struct command_option options[] = {
        {"json", OPTION_FLAG, &request->json, NULL, "Print JSON"},
        {"html", OPTION_OUTPUT, &request->html, "FILE",
         "Also write a page to attach to a bug report"},
        {"min-span", OPTION_TEXT, &request->min_span_text, "D",
         "The shortest growth that counts (5m; by step, 20 rows)"},
        {"min-growth", OPTION_SIZE, &request->min_growth_bytes, "SIZE",
         "The smallest growth that counts (32MiB)"},
        {"limit", OPTION_SIZE, &request->limit_bytes, "SIZE",
         "Forecast and warn against this limit"},
        {"fail-on-growth", OPTION_FLAG, &request->fail_on_growth, NULL,
         "Exit 3 if any series ends growing or full"},
        {"format", OPTION_TEXT, &request->import.format, "NAME",
         "What wrote it: free, top, ps, ..., table or printed"},
        {"pattern", OPTION_TEXT, &typed.pattern, "REGEX",
         "Its first group is the memory figure on a line"},
        {"column", OPTION_TEXT, &request->import.column, "COLUMN",
         "The memory column, by name or by number from 1"},
        {"unit", OPTION_TEXT, &typed.unit, "UNIT", "Its unit: B, KiB, MiB, GiB, or a size"},
        {"time-column", OPTION_TEXT, &request->import.time_column, "COLUMN",
         "The column of times or steps"},
        {"time-unit", OPTION_TEXT, &typed.time_unit, "UNIT",
         "Its unit: ms, s, min, h, steps, or a duration"},
        {"subject-column", OPTION_TEXT, &request->import.subject_column, "COL",
         "The column that says whose row it is"},
        {"subjects", OPTION_COUNT, &request->import.subjects, "N",
         "Or how many GPUs or processes take turns"},
        {"decimal", OPTION_TEXT, &typed.decimal_mark, "MARK", "The decimal mark: . or ,"},
        {"date-order", OPTION_TEXT, &typed.date_order, "ORDER", "dmy or mdy, for 01/02/2025"},
    };
    struct operands operands;
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, &operands);

    if (status != OPTIONS_PARSED)
        return status;
    if (operands.count != 1)
        return command_misused(command, "analyze needs one FILE, or - for standard input");
    request->path = operands.words[0];
    if (request->min_span_text &&
        (parse_duration(request->min_span_text, &request->min_span) || request->min_span <= 0))
        return command_misused(command,
                               "--min-span needs a duration above zero, like 30s or 10m, "
                               "or a count of rows, not '%s'",
                               request->min_span_text);

    const char *wrong = settle(&request->import, &typed);

    if (wrong)
        return command_misused(command, "%s", wrong);
    if (request->import.format && !word_in(request->import.format, import_formats().text))
        return command_misused(command, "--format needs one of: %s", import_formats().text);
    return typed.pattern ? compile_pattern(command, typed.pattern, request) : OPTIONS_PARSED;
}

static int load(const struct request *request, struct recording *recording)
{
    if (strcmp(request->path, "-") == 0)
        return import_log(STDIN_FILENO, "standard input", &request->import, recording);

    int fd = open(request->path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        log_error("cannot open %s: %s", request->path, strerror(errno));
        return -ENOENT;
    }

    int err = import_log(fd, request->path, &request->import, recording);

    close(fd);
    return err;
}

static int judge(const struct request *request, const struct recording *recording,
                 struct analysis *analysis)
{
    double usual_span =
        recording->by_step ? DEFAULT_SPAN_ROWS : detector_unattended_defaults.min_span_seconds;
    int err = 0;

    *analysis =
        replay_begin(recording->by_step, request->min_span_text ? request->min_span : usual_span,
                     request->min_growth_bytes);
    for (size_t i = 0; !err && i < recording->series.count; i++) {
        const struct recorded_series *series = recording->series.items[i];
        struct sample *samples = import_ordered_samples(recording, series);
        double limit = isnan(request->limit_bytes) ? series->limit_bytes : request->limit_bytes;

        err = samples ? replay_series(analysis, series, samples, limit) : -ENOMEM;
        free(samples);
    }
    return err;
}

static int report(const struct request *request, const struct recording *recording)
{
    struct analysis analysis;
    int status = STATUS_DONE;
    int err = judge(request, recording, &analysis);
    bool is_judged = !err;

    if (is_judged)
        err = (request->json ? analysis_print_json : analysis_print_text)(stdout, &analysis);
    /* A reader that has had enough, such as head, is no failure. */
    if (err == -EPIPE)
        err = 0;
    for (size_t i = 0; request->fail_on_growth && i < analysis.series.count; i++)
        if (verdict_is_growing_or_full(&analysis.series.items[i].verdict))
            status = STATUS_GROWING;
    if (is_judged && request->html && html_save_analysis(request->html, request->path, &analysis))
        status = STATUS_FAILED;
    analysis_clear(&analysis);
    if (err)
        log_error("cannot report on %s: %s", request->path, strerror(-err));
    return err ? STATUS_FAILED : status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct request request = {
        .min_growth_bytes = detector_unattended_defaults.min_growth_bytes,
        .limit_bytes = NAN,
    };
    struct recording recording = {0};
    int status = parse_request(command, argc, argv, &request);
    const char *span = request.min_span_text;

    if (status != OPTIONS_PARSED)
        return status;
    if (load(&request, &recording))
        status = STATUS_FAILED;
    else if (recording.by_step && span && span[strspn(span, "0123456789")])
        status = command_misused(command,
                                 "this log is by step, so --min-span needs a bare count "
                                 "of rows, not '%s'",
                                 span);
    else
        status = report(&request, &recording);
    if (request.import.pattern)
        regfree(&request.pattern);
    recording_clear(&recording);
    return status;
}

const struct command analyze_command = {
    .name = "analyze",
    .summary = "Judge a recorded log: a table, a tool in a loop, or printed lines",
    .operands = "FILE",
    .examples = "  memcreep analyze memory.csv --limit 48GiB\n"
                "  memcreep analyze mprofile.dat --min-span 30s --min-growth 8MiB\n"
                "  memcreep analyze ps-loop.log --time-unit 60s\n"
                "  memcreep analyze train.log --pattern 'arena=([0-9.]+)' --unit MiB\n"
                "  memcreep analyze no-header.csv --column 4 --unit MiB\n"
                "  curl -s \"$QUERY_RANGE_URL\" | memcreep analyze --json -\n",
    .run = run,
};
