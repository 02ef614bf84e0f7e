/*
 * Holds the daemon's probes, and attaches them for a line "1" and detaches them for a line "0".
 * It prints a line when they first are attached, and after each. They go when its input ends.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "probe/hooks.h"
#include "probe/support.h"

#define MAX_PROCESSES 32768 /* The daemon's default */
#define MAX_PROGRAMS  64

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

static void turn(const struct bpf_prog_skeleton *program, bool on)
{
    if (on && !*program->link && !(*program->link = bpf_program__attach(*program->prog)))
        err(1, "cannot attach %s", program->name);
    if (!on) {
        bpf_link__destroy(*program->link);
        *program->link = NULL;
    }
}

int main(void)
{
    const struct bpf_prog_skeleton *in_use[MAX_PROGRAMS];
    size_t count = 0;
    struct hooks hooks;
    char line[8];

    bpf_support_init();
    if (hooks_attach(&hooks, 0, MAX_PROCESSES) || !hooks.bpf->links.on_page_fault)
        errx(1, "cannot attach the probes: see memcreep doctor");
    adopt_processes(hooks.bpf);
    for (int i = 0; i < hooks.bpf->skeleton->prog_cnt && count < MAX_PROGRAMS; i++)
        if (*hooks.bpf->skeleton->progs[i].link)
            in_use[count++] = &hooks.bpf->skeleton->progs[i];
    while (puts("ready") >= 0 && !fflush(stdout) && fgets(line, sizeof(line), stdin))
        for (size_t i = 0; i < count; i++)
            turn(in_use[i], line[0] == '1');
    hooks_detach(&hooks);
    return 0;
}
