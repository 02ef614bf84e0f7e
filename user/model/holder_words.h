/* What a holder is and how much it has, in words for the text and the page. Not escaped. */
#pragma once

#include "model/explanation.h"

/* Each returns `out`, which is empty where there is nothing to say. */

/* "list of 147 items, 234 more a minute; new: Tensor" */
char *holder_contents(char *out, size_t size, const struct holder *holder);

/* "1.2 GiB on cuda:3 (+6.0 GiB/h), 26 MiB on the host (+1 MiB/h)" */
char *holder_sizes(char *out, size_t size, const struct holder *holder);

/* "bounded at 10k items, and will be full in about 40 s, with 270 MiB" */
char *holder_bound(char *out, size_t size, const struct holder *holder);

/* "pid 7, rank 1" or "in 3 DataLoader workers together" */
char *holder_processes(char *out, size_t size, const struct holder *holder);

/* "98% is held by these, 0% is free inside malloc, and 2% is unexplained" */
char *growth_in_parts(char *out, size_t size, const struct explanation *explanation);

/* A sentence on why there is no site. */
const char *no_sites_in_words(const struct explanation *explanation);

#define FROM_SOURCE_WORDS "found in the source: no other line there adds to it"
