#include "socket/request.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "output/json.h"

static const char *const question_names[ASK_COUNT] = {"hello", "top", "report", "explain", "sync"};

json_t *request_to_json(const struct request *request)
{
    return json_pack(
        "{ss si sI so so so sb sb sI sf sb sb}", "ask", question_names[request->question], "pid",
        request->pid, "id", (json_int_t)request->id, "job", json_text(request->job), "since",
        json_quantity(request->since_wall_seconds), "until",
        json_quantity(request->until_wall_seconds), "series", request->with_series, "explanations",
        request->with_explanations, "start_ticks", (json_int_t)request->start_ticks, "seconds",
        request->seconds, "passive", request->passive, "may_end_early", request->may_end_early);
}

static bool take_time(double *seconds, const json_t *json)
{
    *seconds = json_is_number(json) ? json_number_value(json) : NAN;
    return !json || json_is_null(json) || json_is_number(json);
}

bool request_parse(struct request *request, const char *text, size_t size)
{
    json_t *json = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    json_t *since = NULL, *until = NULL;
    const char *question = "", *job = "";
    json_int_t pid = 0, id = 0, start_ticks = 0;
    int series = 0, explanations = 0, passive = 0, may_end_early = 0;
    double seconds = 0;
    bool is_whole =
        !json_unpack(json, "{ss s?I s?I s?s s?o s?o s?b s?b s?I s?F s?b s?b}", "ask", &question,
                     "pid", &pid, "id", &id, "job", &job, "since", &since, "until", &until,
                     "series", &series, "explanations", &explanations, "start_ticks", &start_ticks,
                     "seconds", &seconds, "passive", &passive, "may_end_early", &may_end_early);

    /* No byte of it is left undefined. */
    memset(request, 0, sizeof(*request));
    request->question = text_index(question, question_names, ASK_COUNT);
    request->pid = (pid_t)(pid & INT_MAX);
    request->id = id;
    text_copy(request->job, sizeof(request->job), job);
    request->with_series = series;
    request->with_explanations = explanations;
    request->start_ticks = (uint64_t)start_ticks;
    request->seconds = seconds;
    request->passive = passive;
    request->may_end_early = may_end_early;
    is_whole = is_whole && request->question < ASK_COUNT && request->pid == pid && id >= 0 &&
               start_ticks >= 0 && strlen(job) < sizeof(request->job) &&
               take_time(&request->since_wall_seconds, since) &&
               take_time(&request->until_wall_seconds, until) &&
               (request->question != ASK_EXPLAIN || (pid && start_ticks && seconds >= 1));
    json_decref(json);
    return is_whole;
}
