/* What `memcreep watch --json` prints: a series for each entry of each sample's "verdicts". */
#include <jansson.h>

#include "import/cells.h"
#include "import/reader.h"

#define MAX_SKIMMED 256

/* How watch lays out the start of a sample and of a verdict, for sscanf(): spaces are optional. */
#define SAMPLE_START  "{\"event\": \"sample\", \"pid\": %23[0-9], \"seconds\": %23[0-9.]%1[,]"
#define VERDICT_KEY   "{\"series\":"
#define VERDICT_START VERDICT_KEY " \"%15[a-z_]\", \"device\": %63[^,\\], \"bytes\": %23[^,}]"

struct event {
    struct reader *reader;
    double first_pid, pid, seconds;
};

static void begin_sample(struct event *event, double pid, double seconds)
{
    if (event->reader->good_rows++ == 0)
        event->first_pid = pid;
    event->pid = pid;
    event->seconds = seconds;
}

/* A file may hold several recordings, one after another. The later ones' names have the PID. */
static void add_reading(const struct event *event, const char *signal_name, const char *device,
                        double bytes)
{
    enum signal signal = text_index(signal_name, signal_names, SIGNAL_COUNT);
    char name[SERIES_NAME_SIZE];

    if (signal == SIGNAL_COUNT || isnan(bytes))
        return;
    text_copy(name, sizeof(name), signal_name);
    if (device && *device)
        LIST_ADD(name, " ", "%s", device);
    if (event->pid > 0 && event->pid != event->first_pid)
        LIST_ADD(name, " ", "(pid %.0f)", event->pid);
    reader_add(event->reader, reader_series(event->reader, name, signal),
               (struct sample){event->seconds, bytes});
}

/* Nine tenths of a line are not needed, so one that is whole and as watch prints it is skimmed. */
static bool skim_sample(struct event *event, const char *line)
{
    struct {
        char signal[16], device[64], bytes[24];
    } verdicts[MAX_SKIMMED], *end = verdicts;
    char pid[24], seconds[24], comma[2], *rest;

    if (!text_ends_with(line, "}") || strstr(line + 1, "{\"event\"") ||
        sscanf(line, SAMPLE_START, pid, seconds, comma) != 3)
        return false;
    for (const char *at = line; (at = strstr(at + 1, VERDICT_KEY)); end++)
        if (end == verdicts + MAX_SKIMMED ||
            sscanf(at, VERDICT_START, end->signal, end->device, end->bytes) != 3 ||
            (*end->device != '"' && strcmp(end->device, "null") != 0))
            return false;
    if (end > verdicts)
        begin_sample(event, number_alone(pid), number_alone(seconds));
    for (__auto_type one = verdicts; one < end; one++)
        add_reading(event, one->signal,
                    *one->device == '"' ? strtok_r(one->device, "\"", &rest) : NULL,
                    number_alone(one->bytes));
    return end > verdicts;
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static double number_of(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_number(value) ? json_number_value(value) : number_alone(text_of(object, key));
}

/* Where the verdicts have no bytes, each signal's total stands for them. */
static void add_sample(struct event *event, const json_t *sample)
{
    static const char *const totals[SIGNAL_COUNT] = {"footprint_bytes", "device_bytes",
                                                     "pool_allocated_bytes", "uvm_mapped_bytes",
                                                     "uvm_managed_bytes"};
    const json_t *verdicts = json_object_get(sample, "verdicts"), *verdict;
    bool has_bytes = false;
    size_t i;

    begin_sample(event, number_of(sample, "pid"), number_of(sample, "seconds"));
    json_array_foreach(verdicts, i, verdict) {
        has_bytes |= json_object_get(verdict, "bytes") != NULL;
        add_reading(event, text_of(verdict, "series"), text_of(verdict, "device"),
                    number_of(verdict, "bytes"));
    }
    for (i = 0; !has_bytes && i < SIGNAL_COUNT; i++)
        add_reading(event, signal_names[i], NULL,
                    number_of(json_object_get(sample, "memory"), totals[i]));
}

/* Takes the event that the source is at. False if there is no whole one. */
static bool read_event(struct event *event, struct log_source *source)
{
    char *end = strchr(source->at, '\n');
    json_error_t error;

    if (end) {
        *end = '\0';

        bool skimmed = skim_sample(event, source->at);

        *end = '\n';
        if (skimmed)
            return source_line(source);
    }

    json_t *object = json_loadb(source->at, (size_t)(source->end - source->at),
                                JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &error);
    bool is_sample = strcmp(text_of(object, "event"), "sample") == 0;
    bool is_whole = is_sample ? !isnan(number_of(object, "seconds")) : *text_of(object, "event");

    if (is_whole && is_sample)
        add_sample(event, object);
    if (is_whole)
        source_take(source, (size_t)error.position);
    json_decref(object);
    return is_whole;
}

void read_watch(struct reader *reader)
{
    struct log_source *source = &reader->source;
    struct event event = {.reader = reader};

    reader_series(reader, signal_names[SIGNAL_HOST], SIGNAL_HOST);
    while (source_ahead(source)) {
        reader->line = source->line + 1;
        /* Events that were gathered into an array are read all the same. */
        if (strchr(" \t\n[,]", *source->at)) {
            source_take(source, 1);
        } else if (!read_event(&event, source)) {
            reader_wrong_row(reader, "not a whole event from memcreep watch");
            while (source_line(source) && *source->at != '{')
                continue;
        }
    }
    reader_took(reader, "watch --json; time: 'seconds'; subject: each signal; memory: 'bytes'");
}
