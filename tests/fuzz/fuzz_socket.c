/* What a user may send to the daemon's socket, and what a daemon may send back. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "output/report.h"
#include "output/top/rows.h"
#include "socket/replies.h"
#include "socket/request.h"

static void check_request(const struct request *request)
{
    json_t *json = request_to_json(request);

    if (!json || request->question >= ASK_COUNT || request->pid < 0 || request->id < 0 ||
        !memchr(request->job, 0, sizeof(request->job)) ||
        (request->question == ASK_EXPLAIN &&
         !(request->pid && request->start_ticks && request->seconds >= 1)))
        abort();
    json_decref(json);
}

static void use_reply(const json_t *json)
{
    static struct record record;
    struct snapshot *first = snapshot_from_reply(json, NULL);
    struct snapshot *second = snapshot_from_reply(json, first);
    struct phrase sentences[REPORT_SENTENCES];
    size_t count;

    record_from_reply(&record, json);
    report_sentences(&record, sentences);
    json_decref(report_json(&record));
    free(top_rows(second, &(struct top_query){0}, &count));
    ARRAY_EACH(job, &second->jobs)
        finding_in_words(&job->finding);
    snapshot_unref(first);
    snapshot_unref(second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *json = json_loadb((const char *)data, size, 0, NULL);
    struct request request;

    if (request_parse(&request, (const char *)data, size))
        check_request(&request);
    if (json)
        use_reply(json);
    json_decref(json);
    return 0;
}
