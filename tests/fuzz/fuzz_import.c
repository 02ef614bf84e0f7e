/* Any bytes as a log: through the importer, the detector and both outputs. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "growth/replay.h"
#include "import/import.h"
#include "output/analysis.h"

static void report(const struct recording *recording)
{
    struct analysis analysis = replay_begin(recording->by_step, 3, MIB);
    FILE *out = fopen("/dev/null", "we");

    if (!out)
        abort();
    ARRAY_EACH(series, &recording->series) {
        struct sample *samples = import_ordered_samples(recording, *series);

        if (!samples || replay_series(&analysis, *series, samples, GIB))
            abort();
        free(samples);
    }
    if (analysis_print_text(out, &analysis) || analysis_print_json(out, &analysis))
        abort();
    analysis_clear(&analysis);
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Trying every tool is slow, so most inputs are given to one recogniser. */
    static const char *const formats[] = {
        NULL,      NULL,  "table",  "table",  "printed", "printed", "printed", "free",  "top", "ps",
        "pidstat", "sar", "vmstat", "status", "meminfo", "docker",  "kubectl", "sstat", "dmon"};
    regex_t pattern;
    struct import_options options = {.unit_bytes = size % 2 ? MIB : 0,
                                     .column = size % 8 ? NULL : "2",
                                     .subject_column = size % 13 ? NULL : "1",
                                     .subjects = size % 17 ? 0 : 2,
                                     .format = formats[size % ARRAY_SIZE(formats)],
                                     .pattern = size % 11 ? NULL : &pattern};
    struct recording recording = {0};
    int fd = memfd_create("log", MFD_CLOEXEC);

    if (fd < 0 || file_write_all(fd, data, size) || lseek(fd, 0, SEEK_SET))
        abort();
    if (regcomp(&pattern, "m(.?[0-9 ]{0,9})", REG_EXTENDED))
        abort();
    if (import_log(fd, "log", &options, &recording) == 0)
        report(&recording);
    recording_clear(&recording);
    regfree(&pattern);
    close(fd);
    return 0;
}
