#include "output/watch_text.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "output/terminal.h"

#define SPARK_COLUMNS       10
#define NOTABLE_SHMEM_BYTES (16 * MIB)

static void print_heading(FILE *out, pid_t pid, const struct job_view *job, double seconds)
{
    char raw[256];
    char safe[72];
    char key[JOB_ID_SIZE];

    text_format(raw, sizeof(raw), "%.28s (pid %d", job->process_count ? job->description.name : "?",
                pid);
    if (job->process_count > 1)
        text_append(raw, sizeof(raw), ", %zu processes", job->process_count);
    text_append(raw, sizeof(raw), ")");
    if (job->key.kind != JOB_TREE)
        text_append(raw, sizeof(raw), "   %s", job_in_words(key, sizeof(key), &job->key));
    fprintf(out, "%s   %s\n", text_escape(safe, 68, raw), format_duration(seconds).text);
}

/* UVM repeats what NVML says, so it gets a row only when it adds something. */
static bool is_shown(const struct series_view *series, const struct memory_view *memory)
{
    if (signal_is_level(series->verdict.signal) || series == memory->lead)
        return true;
    if (verdict_is_alarm(&series->verdict))
        return series->verdict.cause != memory->lead->verdict.cause;
    return isnan(memory->usage.device_bytes) && series->bytes > 0;
}

static void print_series(FILE *out, const struct terminal *terminal,
                         const struct series_view *series, int label_width, double seconds)
{
    const struct verdict *verdict = &series->verdict;
    const struct sample_buffer *samples = series->samples;
    char spark[SPARK_COLUMNS * 3 + 1];
    char label[64];
    char growth[64] = "";

    if (verdict->risk.level == RISK_FULL)
        text_copy(growth, sizeof(growth), "out of room");
    else if (verdict_rate(verdict) > 0)
        text_format(growth, sizeof(growth), "%s for %s", format_rate(verdict_rate(verdict)).text,
                    format_duration(seconds - verdict_since_seconds(verdict)).text);
    else if (verdict_is_at_risk(verdict))
        text_copy(growth, sizeof(growth), limit_kind_names[series->limit_kind]);
    else if (verdict->trend.state == STATE_UNKNOWN && !isnan(series->bytes))
        text_copy(growth, sizeof(growth), "too early to tell");
    terminal_sparkline(terminal, spark, sizeof(spark), SPARK_COLUMNS,
                       samples ? samples->bytes : NULL, samples ? samples->count : 0,
                       SPARKLINE_USUAL_RANGE);
    fprintf(out, "%-*s %s%-7s%s %-21s %s %s", label_width,
            text_escape(label, sizeof(label), phrase_series(verdict->signal, series->device).text),
            terminal_verdict_colour(terminal, verdict), verdict_word(verdict),
            terminal_reset(terminal), growth, spark, format_bytes(series->bytes).text);
    fputs(phrase_time_left(", ", verdict->seconds_to_limit, TIME_LEFT_IN_A_ROW).text, out);
    if (isnan(verdict->seconds_to_limit) && !isnan(verdict->limit_bytes) && !isnan(series->bytes))
        fprintf(out, " of %s", format_bytes(verdict->limit_bytes).text);
    fputc('\n', out);
}

static void print_rows(FILE *out, const struct terminal *terminal, const struct memory_view *memory,
                       double seconds)
{
    ARRAY_EACH(series, &memory->series)
        if (is_shown(series, memory))
            print_series(out, terminal, series, memory->series.count > 1 ? 15 : 6, seconds);
}

/* What was counted since `before`: each second, or with `seconds` NAN, in all. */
static void print_events(FILE *out, const struct snapshot *snapshot, const struct counters *before,
                         double seconds)
{
    static const struct {
        const char *name;
        enum counter counter;
    } shown[] = {{"mmap", COUNTER_MMAP_CALLS},     {"munmap", COUNTER_MUNMAP_CALLS},
                 {"mremap", COUNTER_MREMAP_CALLS}, {"brk", COUNTER_BRK_CALLS},
                 {"faults", COUNTER_PAGE_FAULTS},  {"uvm", COUNTER_UVM_IOCTLS}};

    if (snapshot->sources[SOURCE_BPF].state != SOURCE_UP) {
        fputs("calls and faults are unknown without probes\n", out);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(shown); i++) {
        enum counter counter = shown[i].counter;
        double count = snapshot->tree_counters.of[counter] - before->of[counter];

        if (counter != COUNTER_UVM_IOCTLS || snapshot->sources[SOURCE_UVM].state == SOURCE_UP)
            fprintf(out, "%s%s %s%s", i ? "  " : "", shown[i].name,
                    format_count(isnan(seconds) ? count
                                 : seconds > 0  ? count / seconds
                                                : 0)
                        .text,
                    isnan(seconds) ? "" : "/s");
    }
    fputc('\n', out);
}

static void print_line(const struct watch_text *view, const struct snapshot *snapshot)
{
    const struct memory_view *memory = &watched_job(snapshot)->memory;
    const struct verdict *verdict = &memory->lead->verdict;

    fprintf(view->out, "%7.1fs  %-7s  host %s", snapshot->seconds,
            state_names[verdict->trend.state], format_bytes(memory->series.items->bytes).text);
    if (memory->usage.device_bytes > 0 && verdict->signal != SIGNAL_DEVICE_POOL)
        fprintf(view->out, "  device %s", format_bytes(memory->usage.device_bytes).text);
    else if (memory->usage.pool_reserved_bytes > 0)
        fprintf(view->out, "  pool %s", format_bytes(memory->usage.pool_allocated_bytes).text);
    if (verdict->trend.state == STATE_GROWING)
        fprintf(view->out, "  +%s", format_rate(verdict->trend.rate_bytes_per_second).text);
    fputs(phrase_time_left("  ", verdict->seconds_to_limit, TIME_LEFT_IN_A_ROW).text, view->out);
    if (verdict_is_at_risk(verdict))
        fprintf(view->out, "  %s (%s)", verdict_word(verdict),
                limit_kind_names[memory->lead->limit_kind]);
    fputc('\n', view->out);
}

static bool draw(struct watch_text *view, const struct snapshot *snapshot,
                 const struct terminal *terminal)
{
    const struct job_view *job = watched_job(snapshot);
    char *text = NULL;
    size_t size;
    FILE *frame = open_memstream(&text, &size);

    if (!frame)
        return false;
    print_heading(frame, view->pid, job, snapshot->seconds);
    print_rows(frame, terminal, &job->memory, snapshot->seconds);
    print_events(frame, snapshot, &view->previous, snapshot->seconds - view->previous_seconds);
    if (verdict_is_alarm(&job->memory.lead->verdict))
        text_print_wrapped(frame, "", finding_in_words(&job->finding).evidence, 0,
                           terminal->columns);
    if (watched_gpu_oom(snapshot)->count)
        text_print_wrapped(frame, "", phrase_gpu_oom(watched_gpu_oom(snapshot)).text, 0,
                           terminal->columns);

    bool drawn = fclose(frame) == 0 && panel_draw(&view->panel, view->out, text);

    free(text);
    return drawn;
}

void watch_text_sample(struct watch_text *view, const struct snapshot *snapshot)
{
    struct terminal terminal = terminal_of(view->out);

    if (!terminal.interactive || !draw(view, snapshot, &terminal))
        print_line(view, snapshot);
    view->previous = snapshot->tree_counters;
    view->previous_seconds = snapshot->seconds;
}

static struct phrase describe_jump(const struct summary *summary)
{
    const struct jump *jump = &summary->jump;

    return phrase_format(
        "Memory on %s jumped by %s in one step, %s before the end, to %s of %s (%.0f%% full). "
        "That is too fast for a trend: look for one large batch or buffer.",
        jump->signal == SIGNAL_HOST ? "the host" : phrase_series(jump->signal, jump->device).text,
        format_bytes(jump->bytes).text,
        format_duration(summary->last->seconds - jump->seconds).text,
        format_bytes(jump->used_bytes).text, format_bytes(jump->limit_bytes).text,
        100 * jump->used_bytes / jump->limit_bytes);
}

static bool gpus_are_flat(const struct memory_view *memory)
{
    size_t steady = 0;

    for (size_t i = 1; i < memory->series.count; i++)
        steady += memory->series.items[i].verdict.trend.state == STATE_STEADY;
    return steady && steady == memory->series.count - 1;
}

/* The last episode that the final verdict does not stand for. Empty if there is none. */
static struct phrase describe_past(const struct summary *summary)
{
    size_t count = summary->episodes.count;

    count -= count && verdict_is_alarm(&summary->job->memory.lead->verdict);
    if (!count)
        return (struct phrase){""};

    const struct watched_episode *episode = &summary->episodes.items[count - 1];
    const struct verdict *verdict = &episode->verdict;
    struct phrase phrase =
        phrase_format("Earlier, from %s to %s:", format_duration(episode->since_seconds).text,
                      format_duration(fmin(episode->ended_seconds, summary->last->seconds)).text);
    size_t others = count - 1 + summary->episodes_dropped;
    char limit[128];

    if (verdict_rate(verdict) > 0)
        PHRASE_APPEND(phrase, " %s grew by %s.",
                      phrase_memory(verdict->signal, episode->device).text,
                      format_rate(verdict_rate(verdict)).text);
    if (!isnan(episode->warned_seconds))
        PHRASE_APPEND(
            phrase, " The job was at risk of reaching %s.",
            limit_in_words(limit, sizeof(limit), episode->limit_kind, verdict->limit_bytes));
    if (others)
        PHRASE_APPEND(phrase, " %zu more such episode%s came before.", others,
                      others > 1 ? "s" : "");
    return phrase;
}

size_t watch_text_sentences(const struct summary *summary, struct phrase out[SUMMARY_SENTENCES])
{
    const struct memory_view *memory = &summary->job->memory;
    const struct series_view *lead = memory->lead;
    struct finding_words words = finding_in_words(&summary->job->finding);
    bool is_alarm = verdict_is_alarm(&lead->verdict);
    const struct gpu_oom *oom = watched_gpu_oom(summary->last);
    struct phrase past = describe_past(summary);
    size_t count = 0;

    if (oom->count)
        out[count++] = phrase_gpu_oom(oom);
    if (is_alarm) {
        out[count++] = phrase_alarm(&lead->verdict, lead->device, lead->limit_kind);
        out[count++] = phrase_format("%s%s %s", gpus_are_flat(memory) ? "The GPU is flat. " : "",
                                     words.evidence, words.advice);
    } else if (summary->jump.bytes == 0 && (oom->fate != FATE_DIED || lead->verdict.trend.state)) {
        out[count++] =
            phrase_format(lead->verdict.trend.state == STATE_STEADY
                              ? "Memory was not growing at the end."
                              : "Too early to tell: watch for longer, or lower --min-span.");
    }
    if (past.text[0])
        out[count++] = past;
    if (!is_alarm && summary->job->finding.unknown_limits)
        unknown_limits_in_words(out[count++].text, summary->job->finding.unknown_limits);
    if (summary->jump.bytes > 0)
        out[count++] = describe_jump(summary);
    if (summary->other_shmem_bytes >= NOTABLE_SHMEM_BYTES)
        out[count++] = phrase_format("Shared memory on the node rose by %s that these processes do "
                                     "not map. Check whether they leave files in /dev/shm.",
                                     format_bytes(summary->other_shmem_bytes).text);
    if (summary->oom_killed)
        out[count++] = (struct phrase){"The kernel killed a process for lack of memory."};
    else if (summary->exited && verdict_is_at_risk(&lead->verdict) && oom->fate != FATE_DIED)
        out[count++] = (struct phrase){"It ended while at risk."};
    if (memory->usage.host_estimated)
        out[count++] = (struct phrase){"Sharing between the processes is an estimate."};
    if (memory->usage.pool_unknown)
        out[count++] = phrase_format("PyTorch's GPU pool is unknown: %s.",
                                     pool_state_reasons[memory->usage.pool_unknown]);
    if (memory->usage.uvm_partial && memory->series.count > 1)
        out[count++] = (struct phrase){"The UVM figures are partial: some events were not seen."};
    if (is_alarm && !summary->exited) {
        out[count++] = phrase_format("Next: memcreep explain %d", summary->job->finding.pid);
    }
    return count;
}

void watch_text_summary(struct watch_text *view, const struct summary *summary)
{
    struct terminal terminal = terminal_of(view->out);
    struct phrase sentences[SUMMARY_SENTENCES];
    size_t count = watch_text_sentences(summary, sentences);

    panel_close(&view->panel, view->out);
    fputc('\n', view->out);
    print_heading(view->out, view->pid, summary->job, summary->last->seconds);
    print_rows(view->out, &terminal, &summary->job->memory, summary->settled->seconds);
    print_events(view->out, summary->last, &(struct counters){0}, NAN);
    for (size_t i = 0; i < count; i++)
        text_print_wrapped(view->out, "", sentences[i].text, 0, MIN(terminal.columns, 80));
}
