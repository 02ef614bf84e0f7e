#include "monitor/service_role.h"

#include "host/identity.h"

/* Older sites number people from 500, where newer systems keep the accounts of services. */
#define LEAST_PERSON_UID 500
#define LAST_SERVICE_UID 999
#define NOBODY_UID       65534

static bool is_person(const struct sources *sources, uid_t uid)
{
    return uid >= LEAST_PERSON_UID && uid != NOBODY_UID &&
           (uid > LAST_SERVICE_UID || !sources->account_refuses_login(uid));
}

/* Root's if it cannot be read, which takes no process from its service. */
static uid_t uid_of(struct sources *sources, pid_t pid)
{
    struct proc_status status;

    return sources->read_status(sources, pid, &status) == 0 ? status.uid : 0;
}

static bool is_login(const struct service_process *process, const struct sources *sources,
                     bool has_other_session)
{
    if (process->parent && identity_admits_users(process->parent->reading.comm))
        return true;
    if (process->has_terminal && has_other_session && identity_starts_jobs(process->comm))
        return true;

    unsigned int session = sources->read_audit_session(process->pid);

    return session && session != sources->read_audit_session(process->eldest->reading.id.pid);
}

enum service_role service_role_of(const struct service_process *process, struct sources *sources,
                                  uid_t *uid)
{
    pid_t eldest_pid = process->eldest->reading.id.pid;
    pid_t session = sources->read_session(process->pid);
    pid_t eldests_session = sources->read_session(eldest_pid);
    bool has_other_session = session != eldests_session;

    /* One of the two has just gone. */
    if (session < 0 || eldests_session < 0)
        return ROLE_OWN;
    if (is_login(process, sources, has_other_session))
        return ROLE_GUEST;
    *uid = process->has_node_uids ? uid_of(sources, process->pid) : 0;
    if (*uid < LEAST_PERSON_UID || (process->is_placed && *uid == process->worker_uid) ||
        (process->parent && *uid == uid_of(sources, process->parent->reading.id.pid)))
        return ROLE_OWN;

    uid_t eldests_uid = uid_of(sources, eldest_pid);

    if (*uid == eldests_uid || !is_person(sources, *uid))
        return ROLE_OWN;
    if (has_other_session || is_person(sources, eldests_uid))
        return ROLE_GUEST;
    return process->worker_uid && process->worker_uid != *uid ? ROLE_RIVAL : ROLE_WORKER;
}
