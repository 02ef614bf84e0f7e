/*
 * Hardware watchpoints on the words that holders are written through. They change nothing in the
 * process, and the kernel removes them when we end, however we do.
 */
#pragma once

#include <sys/types.h>

#include "base/address_set.h"
#include "explain/holders/look.h"

struct watchpoint {
    uint64_t address;
    int fd;
};

/* Starts zeroed. */
struct watchpoints {
    ARRAY_OF(struct watchpoint) set;     /* One for each thread and address */
    ARRAY_OF(struct watched_word) words; /* Each that was chosen, in order */
    struct address_set answered;         /* The addresses that have been hit often enough */
    int err;                             /* Why one was refused, if none was ever allowed */
    bool any_allowed;
};

/* Moves them to the fastest of these that still need one. The BPF program runs at each hit. */
void watchpoints_move(struct watchpoints *watchpoints, pid_t pid, int program_fd,
                      const struct grown_list *suspects);

/*
 * The last look may give a holder a new word, which there is no time to watch. This puts back the
 * latest that was watched for it.
 */
void watchpoints_restore_words(const struct watchpoints *watchpoints, struct grown_list *suspects);

/* Takes them off, and keeps only `err`. */
void watchpoints_release(struct watchpoints *watchpoints);
