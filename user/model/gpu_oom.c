#include "model/gpu_oom.h"

void gpu_oom_make_sound(struct gpu_oom *oom)
{
    oom->fate = (unsigned int)oom->fate < FATE_COUNT ? oom->fate : FATE_UNKNOWN;
    oom->device[sizeof(oom->device) - 1] = oom->file[sizeof(oom->file) - 1] = '\0';
    oom->function[sizeof(oom->function) - 1] = oom->source[sizeof(oom->source) - 1] = '\0';
}

const char *const oom_fate_names[] = {NULL, "survived", "died"};
