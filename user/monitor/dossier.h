/* All that is kept on a job while it is judged: its series, name, cause and limit. */
#pragma once

#include "monitor/ceiling.h"
#include "monitor/footprint.h"

struct dossier {
    struct subject *subject;
    struct footprint footprint;
    struct parts_history history;
    struct process_id main; /* The process that the job is named after */
    char main_comm[COMM_SIZE];
    double bytes_with_last_main; /* For a few ticks after a main process has gone */
    uint64_t main_gone_tick;
    bool starts_afresh; /* Its program has ended, and the job goes on */
    bool described;
    struct job_description description;
    struct finding host_finding;
    unsigned int dissenting_ticks;
    struct finding finding; /* That of the lead series */
    struct limit cgroup_limit;
    struct shm_watch shm;
    struct inquiry *inquiry; /* While one is out */
};

/* Screens all jobs, and judges those that matter. Then the node, if the table has it. */
void dossiers_update(struct jobs *jobs, struct selection *selection, struct devices *devices);

bool dossier_just_lost_main(const struct dossier *dossier, const struct tick *tick);

void dossier_save(const struct dossier *dossier, const struct tick *tick, struct saved **table);
void dossier_free(struct dossier *dossier);
