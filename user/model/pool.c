#include "model/pool.h"

#include "base/text.h"

void pool_reading_make_sound(struct pool_reading *reading)
{
    if ((unsigned int)reading->state >= POOL_STATE_COUNT || reading->count > POOL_MAX_DEVICES)
        *reading = (struct pool_reading){.state = POOL_NO_ANSWER};
    for (size_t i = 0; i < reading->count; i++)
        reading->devices[i].uuid[DEVICE_SIZE - 1] = '\0';
}

char *pool_device_name(char out[DEVICE_SIZE], int index)
{
    return text_format(out, DEVICE_SIZE, "cuda:%d", index);
}

char *pool_device_label(char out[DEVICE_SIZE], const struct pool_device *device)
{
    return device->uuid[0] ? text_copy(out, DEVICE_SIZE, device->uuid)
                           : pool_device_name(out, device->index);
}

const char *const pool_state_names[POOL_STATE_COUNT] = {
    [POOL_UNUSED] = "unused",
    [POOL_ASYNC_BACKEND] = "async_backend",
    [POOL_OTHER_BACKEND] = "other_backend",
    [POOL_UNKNOWN_LAYOUT] = "unknown_layout",
    [POOL_FORBIDDEN] = "forbidden",
    [POOL_NO_ANSWER] = "no_answer",
};

const char *const pool_state_reasons[POOL_STATE_COUNT] = {
    [POOL_UNUSED] = "PyTorch's GPU allocator holds no memory that could be found",
    [POOL_ASYNC_BACKEND] =
        "the job uses the cudaMallocAsync backend, whose totals are the driver's",
    [POOL_OTHER_BACKEND] = "the job uses a pluggable allocator in place of PyTorch's own",
    [POOL_UNKNOWN_LAYOUT] = "this build of PyTorch keeps its totals in a layout that is not known",
    [POOL_FORBIDDEN] = "this user may not read the job's memory or its libraries",
    [POOL_NO_ANSWER] = "the helper that reads the job's memory did not answer",
};
