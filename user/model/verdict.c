#include "model/verdict.h"

#include <math.h>

struct trend trend_without_growth(enum state state)
{
    return (struct trend){state, NAN, NAN, NAN, NAN, NAN};
}

struct verdict verdict_from_trend(enum signal signal, struct trend trend)
{
    return (struct verdict){
        .trend = trend, .signal = signal, .limit_bytes = NAN, .seconds_to_limit = NAN};
}

const char *const state_names[] = {"unknown", "steady", "growing"};
const char *const signal_names[] = {"host", "device", "uvm_mapped", "uvm_managed"};
const char *const cause_names[] = {
    [CAUSE_ANONYMOUS] = "anonymous",
    [CAUSE_SHARED_MEMORY] = "shared_memory",
    [CAUSE_COPY_ON_WRITE] = "copy_on_write",
    [CAUSE_PROCESSES] = "processes",
    [CAUSE_THREADS] = "threads",
    [CAUSE_DEVICE] = "device",
    [CAUSE_PINNED] = "pinned",
    [CAUSE_MANAGED] = "managed",
    [CAUSE_KERNEL] = "kernel",
};
