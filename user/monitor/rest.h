/*
 * Most of a node's processes are small and asleep, and screening them again would only give the
 * same answer. So a job of such processes rests, with all of them, and no step of a tick visits it.
 *
 * It is woken when a member's reading changes or a member goes (processes.c), when a process joins
 * it (jobs_get()), and by what is here.
 */
#pragma once

#include "monitor/jobs.h"

/* After a tick's judging: lets those jobs rest that can. */
void rest_begin(struct jobs *jobs);

/* Wakes those with a member that has a slow chore at this tick, or that the vendor reports. */
void rest_end_where_due(struct jobs *jobs);

/* The PID may be anyone's, or nobody's. */
void rest_end_for_process(struct jobs *jobs, pid_t pid);
void rest_end_for_all(struct jobs *jobs);
