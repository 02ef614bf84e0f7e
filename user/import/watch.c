/* What `memcreep watch --json` prints: a series for each entry of each sample's "verdicts". */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "import/reader.h"
#include "import/scanner.h"

#define MAX_READINGS 256

struct reading {
    enum signal signal;
    char device[64];
    double bytes;
};

struct event {
    bool is_sample;
    bool named;
    double pid;
    double seconds;
    double memory_bytes[SIGNAL_COUNT];
    bool has_readings; /* Entries of "verdicts" that have a "bytes" key */
    size_t count;
    struct reading readings[MAX_READINGS];
};

static void read_verdict(struct scanner *scanner, struct event *event)
{
    struct reading reading = {.signal = SIGNAL_COUNT, .bytes = NAN};
    int keys_wanted = 3; /* series, device and bytes */

    while (scanner_next_member(scanner)) {
        if (scanner_key_is(scanner, "series")) {
            reading.signal = text_index(scanner_value(scanner), signal_names, SIGNAL_COUNT);
        } else if (scanner_key_is(scanner, "device")) {
            text_copy(reading.device, sizeof(reading.device), scanner_value(scanner));
        } else if (scanner_key_is(scanner, "bytes")) {
            reading.bytes = scanner_number(scanner);
            event->has_readings = true;
        } else {
            scanner_value(scanner);
            continue;
        }
        if (--keys_wanted == 0) {
            scanner_leave(scanner);
            break;
        }
    }
    if (reading.signal < SIGNAL_COUNT && event->count < MAX_READINGS)
        event->readings[event->count++] = reading;
}

static void read_memory(struct scanner *scanner, struct event *event)
{
    static const char *const keys[SIGNAL_COUNT] = {"footprint_bytes", "device_bytes",
                                                   "pool_allocated_bytes", "uvm_mapped_bytes",
                                                   "uvm_managed_bytes"};

    while (scanner_next_member(scanner)) {
        unsigned int signal = text_index(scanner->text, keys, SIGNAL_COUNT);

        if (signal < SIGNAL_COUNT)
            event->memory_bytes[signal] = scanner_number(scanner);
        else
            scanner_value(scanner);
    }
}

static void read_member(struct scanner *scanner, struct event *event)
{
    if (scanner_key_is(scanner, "event")) {
        event->is_sample = strcmp(scanner_value(scanner), "sample") == 0;
        event->named = true;
    } else if (scanner_key_is(scanner, "pid")) {
        event->pid = scanner_number(scanner);
    } else if (scanner_key_is(scanner, "seconds")) {
        event->seconds = scanner_number(scanner);
    } else if (scanner_key_is(scanner, "memory")) {
        if (scanner_enter(scanner, '{'))
            read_memory(scanner, event);
    } else if (!scanner_key_is(scanner, "verdicts")) {
        scanner_value(scanner);
    } else if (scanner_enter(scanner, '[')) {
        while (scanner_next_element(scanner))
            if (scanner_enter(scanner, '{'))
                read_verdict(scanner, event);
    }
}

static bool read_event(struct scanner *scanner, struct event *event)
{
    memset(event, 0, offsetof(struct event, readings));
    event->seconds = NAN;
    for (size_t signal = 0; signal < SIGNAL_COUNT; signal++)
        event->memory_bytes[signal] = NAN;
    if (scanner_peek(scanner) != '{' || !scanner_enter(scanner, '{'))
        return false;
    while (scanner_next_member(scanner)) {
        read_member(scanner, event);
        /* Most of a line follows the readings, and skipping it is faster than reading its keys. */
        if (event->named && event->has_readings && event->pid > 0 && !isnan(event->seconds)) {
            scanner_leave(scanner);
            break;
        }
    }
    if (!event->has_readings)
        for (event->count = 0; event->count < SIGNAL_COUNT; event->count++)
            event->readings[event->count] = (struct reading){
                .signal = (enum signal)event->count, .bytes = event->memory_bytes[event->count]};
    return !scanner->failed && event->named && (!event->is_sample || !isnan(event->seconds));
}

/* A file may hold several recordings, one after another. The later ones' names have the PID. */
static int add_event(struct reader *reader, size_t line, const struct event *event, bool is_later)
{
    int err = 0;

    for (size_t i = 0; !err && i < event->count; i++) {
        const struct reading *reading = &event->readings[i];
        struct recorded_series *series;
        char name[SERIES_NAME_SIZE];

        if (isnan(reading->bytes))
            continue;
        text_copy(name, sizeof(name), signal_names[reading->signal]);
        if (*reading->device)
            text_append(name, sizeof(name), " %s", reading->device);
        if (is_later)
            text_append(name, sizeof(name), " (pid %.0f)", event->pid);
        err = reader_series(reader, name, reading->signal, &series);
        if (!err)
            err = reader_add(reader, line, series, (struct sample){event->seconds, reading->bytes});
    }
    return err;
}

int read_watch(struct reader *reader)
{
    struct scanner scanner = {.source = reader->source};
    struct recorded_series *host;
    struct event event;
    double first_pid = 0;
    int err = reader_series(reader, signal_names[SIGNAL_HOST], SIGNAL_HOST, &host);

    for (char next; !err && (next = scanner_peek(&scanner));) {
        size_t line = reader->source->line + 1;

        /* Events that were gathered into an array are read all the same. */
        if (next == '[' || next == ',' || next == ']') {
            reader->source->at++;
        } else if (!read_event(&scanner, &event)) {
            reader_wrong_row(reader, line, "not a whole event from memcreep watch");
            if (scanner.failed || next != '{')
                scanner_recover(&scanner);
        } else if (event.is_sample) {
            first_pid = reader->good_rows++ ? first_pid : event.pid;
            err = add_event(reader, line, &event, event.pid > 0 && event.pid != first_pid);
        }
    }
    return err;
}
