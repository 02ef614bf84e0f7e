/* What passes between the monitor and the helper that reads pools. Each has a fixed size. */
#pragma once

#include "model/gpu_oom.h"

#define POOL_MAX_FOLLOWED 256

enum pool_question {
    POOL_SEARCH, /* Comes with a descriptor of the process's memory */
    POOL_TOTALS,
    POOL_FORGET, /* Gets no answer */
    POOL_ERRORS, /* Of no one process. Its empty answer follows every error and fate so far */
};

struct pool_request {
    enum pool_question question;
    bool uses_gpu;
    struct process_id id;
};

/* Answers come in the order of their requests. An error can come between them at any time. */
struct pool_answer {
    struct process_id id;
    bool is_oom;
    union {
        struct pool_reading reading;
        struct gpu_oom oom;
    };
};
