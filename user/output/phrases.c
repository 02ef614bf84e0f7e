#include "output/phrases.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define APPEND(phrase, ...) text_append((phrase).text, sizeof((phrase).text), __VA_ARGS__)

struct phrase phrase_format(const char *format, ...)
{
    struct phrase phrase;

    TEXT_FORMAT_ARGUMENTS(phrase.text, sizeof(phrase.text), format);
    return phrase;
}

struct phrase phrase_series(enum signal signal, const char *device)
{
    static const char *const names[SIGNAL_COUNT] = {"host", "gpu", "mapped", "managed"};
    const char *dash = strchr(device, '-');

    return phrase_format("%s%s%.8s", names[signal], *device ? " " : "", dash ? dash + 1 : device);
}

struct phrase phrase_memory(enum signal signal, const char *device)
{
    static const char *const kinds[SIGNAL_COUNT] = {"Host", "Device", "Mapped", "Managed"};

    return phrase_format("%s memory%s%s", kinds[signal], *device ? " on " : "",
                         *device ? phrase_series(SIGNAL_DEVICE, device).text : "");
}

struct phrase phrase_job(const struct job_key *job, const struct job_description *description)
{
    struct phrase phrase = {""};
    char key[JOB_ID_SIZE];

    if (description->name[0])
        APPEND(phrase, "%s%s%s, ", description->name, description->user[0] ? " of " : "",
               description->user);
    if (description->pod[0])
        APPEND(phrase, "pod %s/%s", description->pod_namespace, description->pod);
    else
        APPEND(phrase, "%s", job_in_words(key, sizeof(key), job));
    return phrase;
}

struct phrase phrase_growth(const struct verdict *verdict, const char *device,
                            enum limit_kind limit)
{
    const struct trend *trend = &verdict->trend;
    struct phrase phrase = {""};
    char words[128];

    APPEND(phrase, "%s is growing by %s (%s to %s)", phrase_memory(verdict->signal, device).text,
           format_rate(trend->rate_bytes_per_second).text,
           format_rate(trend->rate_low_bytes_per_second).text,
           format_rate(trend->rate_high_bytes_per_second).text);
    limit_in_words(words, sizeof(words), limit, verdict->limit_bytes);
    if (verdict->seconds_to_limit >= 1)
        APPEND(phrase, ", and reaches %s in about %s", words,
               format_duration(verdict->seconds_to_limit).text);
    else if (!isnan(verdict->seconds_to_limit))
        APPEND(phrase, ", and is at %s", words);
    APPEND(phrase, ".");
    return phrase;
}
