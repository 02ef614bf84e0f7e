/*
 * Holds some probes, and attaches them for a line "1" and detaches them for a line "0". It prints a
 * line when they first are attached, and after each. They go when its input ends.
 *   probe_switch daemon     The always-on probes
 *   probe_switch no-faults  The same but for the one on page faults
 *   probe_switch empty      Only an empty program on page faults
 *   probe_switch explain    Those of explain that the whole node passes, with no process to follow
 */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bpf/explain/records.h"
#include "explain.skel.h"
#include "probe/hooks.h"
#include "probe/support.h"

#define MAX_PROCESSES 32768 /* The daemon's default */
#define MAX_PROGRAMS  64

/* Returns false at the end of the input. */
static bool await_order(bool *on)
{
    char line[8];

    if (puts("ready") < 0 || fflush(stdout) || !fgets(line, sizeof(line), stdin))
        return false;
    *on = line[0] == '1';
    return true;
}

static void turn(const struct bpf_prog_skeleton *program, bool on)
{
    if (on && !*program->link && !(*program->link = bpf_program__attach(*program->prog)))
        err(1, "cannot attach %s", program->name);
    if (!on) {
        bpf_link__destroy(*program->link);
        *program->link = NULL;
    }
}

static void switch_attached(const struct bpf_object_skeleton *skeleton)
{
    const struct bpf_prog_skeleton *in_use[MAX_PROGRAMS];
    size_t count = 0;

    for (int i = 0; i < skeleton->prog_cnt && count < MAX_PROGRAMS; i++)
        if (*skeleton->progs[i].link)
            in_use[count++] = &skeleton->progs[i];
    for (bool on; await_order(&on);)
        for (size_t i = 0; i < count; i++)
            turn(in_use[i], on);
}

/* A listing gives each process its entry. */
static void adopt_processes(const struct monitor_bpf *bpf)
{
    int fd = bpf_iter_create(bpf_link__fd(bpf->links.list_processes));
    char records[4096];

    if (fd < 0)
        err(1, "cannot list the processes");
    while (read(fd, records, sizeof(records)) > 0)
        continue;
    close(fd);
}

static void switch_daemon(bool with_faults)
{
    struct hooks hooks;

    if (hooks_attach(&hooks, 0, MAX_PROCESSES) || !hooks.bpf->links.on_page_fault)
        errx(1, "cannot attach the probes: see memcreep doctor");
    if (!with_faults) {
        bpf_link__destroy(hooks.bpf->links.on_page_fault);
        hooks.bpf->links.on_page_fault = NULL;
    }
    adopt_processes(hooks.bpf);
    switch_attached(hooks.bpf->skeleton);
    hooks_detach(&hooks);
}

static void switch_explain(void)
{
    struct explain_bpf *bpf = NULL;

#ifndef __clang_analyzer__ /* It takes the generated code's own clean-up for a leak */
    bpf = explain_bpf__open();
#endif
    if (!bpf)
        err(1, "cannot open the probes");
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(bpf->obj, each));)
        bpf_program__set_autoload(each, each == bpf->progs.explain_fault ||
                                            each == bpf->progs.explain_syscall);
    if (explain_bpf__load(bpf) || explain_bpf__attach(bpf))
        errx(1, "cannot attach the probes: see memcreep doctor");
    switch_attached(bpf->skeleton);
    explain_bpf__destroy(bpf);
}

static void switch_empty(void)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "empty", "GPL", return_zero, 2, NULL);
    bool on = true;
    int link = -1;

    do {
        if (on && link < 0 && (link = bpf_raw_tracepoint_open("page_fault_user", program)) < 0)
            err(1, "cannot attach the empty program");
        if (!on && link >= 0) {
            close(link);
            link = -1;
        }
    } while (await_order(&on));
}

int main(int argc, char **argv)
{
    const char *probes = argc == 2 ? argv[1] : "";

    bpf_support_init();
    if (strcmp(probes, "daemon") == 0 || strcmp(probes, "no-faults") == 0)
        switch_daemon(strcmp(probes, "daemon") == 0);
    else if (strcmp(probes, "explain") == 0)
        switch_explain();
    else if (strcmp(probes, "empty") == 0)
        switch_empty();
    else
        errx(2, "give daemon, no-faults, empty or explain");
    return 0;
}
