/* What the summary of a watch says, for the terminal and the page. The text is raw. */
#pragma once

#include "model/summary.h"
#include "output/phrases.h"

/* How the job ended, what it had reached and how fast. Empty while it lives. */
struct phrase summary_ending(const struct summary *summary);

#define SUMMARY_SENTENCES 14

/* The rest, but for the explanation. Returns how many sentences there are. */
size_t summary_sentences(const struct summary *summary, struct phrase out[SUMMARY_SENTENCES]);

/* When the explanation was made, or why there is none. Empty if none was called for. */
struct phrase summary_explained(const struct summary *summary);
