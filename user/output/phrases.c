#include "output/phrases.h"

#include <math.h>
#include <string.h>

#include "model/explanation.h"

struct phrase phrase_format(const char *format, ...)
{
    struct phrase phrase;

    TEXT_FORMAT_ARGUMENTS(phrase.text, sizeof(phrase.text), format);
    return phrase;
}

struct phrase phrase_series(enum signal signal, const char *device)
{
    static const char *const names[SIGNAL_COUNT] = {"host", "gpu", "pool", "mapped", "managed"};
    const char *dash = strchr(device, '-');

    return phrase_format("%s%s%.8s", names[signal], *device ? " " : "", dash ? dash + 1 : device);
}

struct phrase phrase_memory(enum signal signal, const char *device)
{
    static const char *const kinds[SIGNAL_COUNT] = {"Host", "Device", "Tensor", "Mapped",
                                                    "Managed"};

    return phrase_format("%s memory%s%s", kinds[signal], *device ? " on " : "",
                         *device ? phrase_series(SIGNAL_DEVICE, device).text : "");
}

struct phrase phrase_job(const struct job_key *job, const struct job_description *description)
{
    struct phrase phrase = {""};
    char key[JOB_ID_SIZE];

    if (description->name[0])
        PHRASE_APPEND(phrase, "%s%s%s, ", description->name, description->user[0] ? " of " : "",
                      description->user);
    if (description->pod[0])
        PHRASE_APPEND(phrase, "pod %s/%s", description->pod_namespace, description->pod);
    else
        PHRASE_APPEND(phrase, "%s", job_in_words(key, sizeof(key), job));
    return phrase;
}

struct phrase phrase_time_left(const char *lead, double seconds, enum time_left_form form)
{
    bool in_steps = form == TIME_LEFT_IN_STEPS;
    struct quantity time = in_steps ? format_count(seconds) : format_duration(seconds);

    if (isnan(seconds))
        return (struct phrase){""};
    if (form == TIME_LEFT_IN_A_ROW || form == TIME_LEFT_IN_A_COLUMN)
        return phrase_format("%s%s%s", lead, time.text, form == TIME_LEFT_IN_A_ROW ? " left" : "");
    if (seconds < 1)
        return phrase_format("%salready full at its peaks", lead);
    return phrase_format("%sfull in about %s%s", lead, time.text, in_steps ? " steps" : "");
}

struct phrase phrase_alarm(const struct verdict *verdict, const char *device, enum limit_kind limit)
{
    const struct trend *trend = &verdict->trend;
    struct phrase memory = phrase_memory(verdict->signal, device);
    struct phrase phrase = phrase_format("%s", verdict_is_at_risk(verdict) ? "At risk. " : "");
    double rate = verdict_rate(verdict);
    char words[128];

    limit_in_words(words, sizeof(words), limit, verdict->limit_bytes);
    if (verdict->risk.level == RISK_FULL && rate > 0)
        return phrase_format("%s is full. It rose by %s to %s, and stopped only for lack of room.",
                             memory.text, format_rate(rate).text, words);
    if (verdict->risk.level == RISK_FULL)
        return phrase_format("The job has reached %s, and stopped only for lack of room.", words);
    if (!(rate > 0) && verdict->seconds_to_limit < 1)
        return phrase_format("At risk. The job has reached %s.", words);
    if (verdict_is_growing(verdict))
        PHRASE_APPEND(phrase, "%s is growing by %s (%s to %s)", memory.text, format_rate(rate).text,
                      format_rate(trend->rate_low_bytes_per_second).text,
                      format_rate(trend->rate_high_bytes_per_second).text);
    else if (rate > 0)
        PHRASE_APPEND(phrase, "%s is rising by %s", memory.text, format_rate(rate).text);
    else
        PHRASE_APPEND(phrase, "The job is heading");
    PHRASE_APPEND(phrase, "%s.",
                  phrase_time_left(phrase_format(" towards %s: ", words).text,
                                   verdict->seconds_to_limit, TIME_LEFT)
                      .text);
    return phrase;
}

struct phrase phrase_gpu_oom(const struct gpu_oom *oom)
{
    static const char *const fates[FATE_COUNT] = {"", ", and carried on", ", and died of it"};
    const struct frame where = {.function = oom->function[0] ? (char *)oom->function : NULL,
                                .file = (char *)oom->file,
                                .line = oom->line};
    char text[512];
    struct phrase phrase = phrase_format("Pid %d ran out of memory on %s", oom->pid,
                                         pool_device_name(text, oom->device_index));

    if (oom->file[0])
        PHRASE_APPEND(phrase, " at %s", frame_describe(text, sizeof(text), &where, false));
    PHRASE_APPEND(phrase, "%s. It asked for %s, with %s allocated and %s reserved.",
                  fates[oom->fate], format_bytes(oom->asked_bytes).text,
                  format_bytes(oom->allocated_bytes).text, format_bytes(oom->reserved_bytes).text);
    if (oom->count > 1)
        PHRASE_APPEND(phrase, " The job has had %u such errors.", oom->count);
    if (oom->source[0])
        PHRASE_APPEND(phrase, " The line: %s", oom->source);
    return phrase;
}
