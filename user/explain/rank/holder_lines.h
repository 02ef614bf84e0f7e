/* What a holder tells of lines: which one keeps, and which one allocates where others misled. */
#pragma once

#include "explain/capture/traced_process.h"
#include "explain/holders/look.h"
#include "explain/target/sources.h"

/* Sets its `kept_at`, not yet quoted, by the hits of the watchpoint on its word. */
void holder_lines_find_keeper(struct traced_process *process, struct grown *grown);

/* For those that scored: quotes their lines, and corrects the process's sites or adds one. */
void holder_lines_finish(struct explanation *explanation, struct sources *sources,
                         struct traced_process *process, struct grown_list *list);
