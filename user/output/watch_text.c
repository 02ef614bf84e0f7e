#include "output/watch_text.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "output/explanation.h"
#include "output/summary_words.h"
#include "output/terminal.h"

#define SPARK_COLUMNS 10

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
                         const struct series_view *series, int label_width, double seconds,
                         bool has_ended)
{
    const struct verdict *verdict = &series->verdict;
    const struct sample_buffer *samples = series->samples;
    char spark[SPARK_COLUMNS * 3 + 1];
    char label[64];
    char growth[64] = "";
    double seconds_left = has_ended ? NAN : verdict->seconds_to_limit;

    if (verdict->risk.level == RISK_FULL)
        text_copy(growth, sizeof(growth), "out of room");
    else if (verdict_rate(verdict) > 0)
        text_format(growth, sizeof(growth), "%s for %s", format_rate(verdict_rate(verdict)).text,
                    format_duration(seconds - verdict_since_seconds(verdict)).text);
    else if (verdict_is_at_risk(verdict))
        text_copy(growth, sizeof(growth), limit_kind_names[series->limit_kind]);
    else if (verdict->trend.state == STATE_UNKNOWN && !isnan(series->bytes))
        text_copy(growth, sizeof(growth), has_ended ? "ended too soon" : "too early to tell");
    terminal_sparkline(terminal, spark, sizeof(spark), SPARK_COLUMNS,
                       samples ? samples->bytes : NULL, samples ? samples->count : 0,
                       SPARKLINE_USUAL_RANGE);
    fprintf(out, "%-*s %s%-7s%s %-21s %s %s", label_width,
            text_escape(label, sizeof(label), phrase_series(verdict->signal, series->device).text),
            terminal_verdict_colour(terminal, verdict), verdict_word(verdict),
            terminal_reset(terminal), growth, spark, format_bytes(series->bytes).text);
    fputs(phrase_time_left(", ", seconds_left, TIME_LEFT_IN_A_ROW).text, out);
    if (isnan(verdict->seconds_to_limit) && !isnan(verdict->limit_bytes) && !isnan(series->bytes))
        fprintf(out, " of %s", format_bytes(verdict->limit_bytes).text);
    fputc('\n', out);
}

static void print_rows(FILE *out, const struct terminal *terminal, const struct memory_view *memory,
                       double seconds, bool has_ended)
{
    ARRAY_EACH(series, &memory->series)
        if (is_shown(series, memory))
            print_series(out, terminal, series, memory->series.count > 1 ? 15 : 6, seconds,
                         has_ended);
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
    print_rows(frame, terminal, &job->memory, snapshot->seconds, false);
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

static void print_sentence(FILE *out, struct phrase sentence)
{
    if (sentence.text[0])
        text_print_wrapped(out, "", sentence.text, 0, MIN(terminal_of(out).columns, 80));
}

void watch_text_summary(struct watch_text *view, const struct summary *summary)
{
    struct terminal terminal = terminal_of(view->out);
    struct phrase sentences[SUMMARY_SENTENCES];
    size_t count = summary_sentences(summary, sentences);

    panel_close(&view->panel, view->out);
    fputc('\n', view->out);
    print_heading(view->out, view->pid, summary->job, summary->last->seconds);
    print_rows(view->out, &terminal, &summary->job->memory, summary->settled->seconds,
               summary->exited);
    print_events(view->out, summary->last, &(struct counters){0}, NAN);
    print_sentence(view->out, summary_ending(summary));
    for (size_t i = 0; i < count; i++)
        print_sentence(view->out, sentences[i]);
    print_sentence(view->out, summary_explained(summary));
    if (summary->explanation)
        explanation_print_findings(view->out, summary->explanation);
}
