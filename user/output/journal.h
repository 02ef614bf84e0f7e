/* The log of the daemon and of watch: a line for each thing that has changed. */
#pragma once

#include "model/snapshot.h"

/* What has been said already. Zeroed is nothing. */
struct journal {
    enum source_state sources[SOURCE_COUNT];
    bool dropped[DROP_COUNT];
};

/* Logs sources that went down or came back, and the first drop of each kind. */
void journal_note_health(struct journal *journal, const struct snapshot *snapshot);

/* Logs verdicts that became or stopped being `growing`, risks, and OOM kills. */
void journal_note_verdicts(const struct snapshot *snapshot);
