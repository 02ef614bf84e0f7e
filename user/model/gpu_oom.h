/* An allocation that PyTorch's GPU allocator refused: a "CUDA out of memory" error. */
#pragma once

#include "model/pool.h"

/* What became of the process. A job may catch the error and carry on. */
enum oom_fate { FATE_UNKNOWN, FATE_SURVIVED, FATE_DIED, FATE_COUNT };

/* The latest of a process or a job. Zeroed is none. The text is raw, and empty where unknown. */
struct gpu_oom {
    unsigned int count;
    pid_t pid;
    double wall_seconds;
    int device_index;
    char device[DEVICE_SIZE];
    double asked_bytes, allocated_bytes, reserved_bytes;
    char file[256]; /* This and the next three are of the innermost line in the user's own code */
    int line;
    char function[64];
    char source[160];
    enum oom_fate fate;
    bool is_pending; /* Its fate may yet be known */
};

/* For one that came from a helper: brings its fate and its text within bounds. */
void gpu_oom_make_sound(struct gpu_oom *oom);

/* The names in JSON and history. That of FATE_UNKNOWN is NULL. */
extern const char *const oom_fate_names[FATE_COUNT];
