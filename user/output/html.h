/* What --html writes, for each command. These return 0, or a negative errno having logged why. */
#pragma once

#include "model/analysis.h"
#include "model/explanation.h"
#include "model/record.h"
#include "model/summary.h"
#include "output/html/page.h"

int html_save_watch(const char *path, const struct summary *summary);
int html_save_analysis(const char *path, const char *log_name, const struct analysis *analysis);
int html_save_explanation(const char *path, const struct explanation *explanation);

/* For a report, which adds any number of episodes to one page. */
void html_add_record(struct page *page, const struct record *record);
