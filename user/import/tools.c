#include "import/tools.h"

#include "import/import.h"

#define INT        " +[0-9]+"
#define REAL       " +[0-9]+[.,][0-9]+%?"
#define SIZE       " +[0-9.,]+[A-Za-z+]*"
#define SLURM_NAME "(Job|Ave|Max|Min|N|TRES|Req|Alloc|Consumed|Pids|State|Elapsed)[A-Za-z]*"
#define PS_NAME                                                                                    \
    "(USER|[RE]USER|UID|P?PID|PGID|SID|LWP|SPID|NLWP|THCNT|%CPU|%MEM|VSZ|SZ|SIZE|RS[SZ]|"          \
    "[PU]SS|[TD]RS|TTY?|STAT|[SFC]|PRI|NI|PSR|WCHAN|MAJFLT?|MINFLT?|START(ED)?|S?TIME|ELAPSED|"    \
    "CMD|COMMAND)"

#define set_cell(column, ...)                                                                      \
    ((column)->cell = text_format((column)->text, sizeof((column)->text), __VA_ARGS__))

struct column *tool_column(struct layout *layout, const char *words)
{
    struct column *found = NULL;
    const char *earliest = NULL;

    FOR_EACH_COLUMN(column, layout) {
        const char *space = strrchr(column->name, ' ');
        const char *place = word_in(space ? space + 1 : column->name, words ?: "");

        if (place && (!earliest || place < earliest)) {
            earliest = place;
            found = column;
        }
    }
    return found;
}

/* 0 if there is no such column. A size with a unit comes out in KiB. */
static double figure(struct layout *layout, const char *name)
{
    const struct column *column = layout_column(layout, name);
    const char *cell = column ? column->cell : "";
    struct amount amount = amount_parse(cell, strchr(cell, ',') ? ',' : '.');

    return amount.unit_bytes > 0 ? amount.number * amount.unit_bytes / KIB : amount.number;
}

/* Before procps 3.3.10, "used" included the page cache. */
static void read_free(struct layout *layout)
{
    layout->limit->cell = layout->columns[0].cell;
    if (figure(layout, "cached") > 0)
        set_cell(layout->tool.memory, "%.0f%s",
                 figure(layout, "used") - figure(layout, "buffers") - figure(layout, "cached"),
                 strpbrk(layout->limit->cell, "KMGT") ? "K" : "");
}

/* So did kbmemused before sysstat 11.7.4: the first row shows if it and kbmemfree are the whole. */
static void read_sar(struct layout *layout)
{
    double used = figure(layout, "kbmemused"), whole = used + figure(layout, "kbmemfree");
    double cache = figure(layout, "kbbuffers") + figure(layout, "kbcached");
    double available = figure(layout, "kbavail");
    bool *has_cache = &layout->tool.used_includes_cache;

    if (layout->row_count == 0)
        *has_cache =
            available == 0 ||
            (used > cache && fabs(100 * used / whole - figure(layout, "%memused")) < 0.006);
    set_cell(layout->tool.memory, "%lld", llrint(*has_cache ? used - cache : used));
    set_cell(layout->limit, "%lld", llrint(*has_cache ? whole : used + available));
}

static void read_vmstat(struct layout *layout)
{
    set_cell(layout->tool.memory, "%.0f",
             figure(layout, "free+buff+cache") + figure(layout, "buff") + figure(layout, "cache") +
                 figure(layout, "inact"));
}

/* "top - 09:12:07 up ..." and "MiB Mem :  65536.0 total, ...". A + marks a figure that is cut. */
static void read_top_summary(struct layout *layout, const char *line)
{
    const char *colon = strchr(line, ':'), *time_end;
    struct datetime time;
    char *end;

    if (text_starts_with(line, "top - ") && (time_end = datetime_read(line + 6, &time))) {
        layout_set_stamp(layout, line + 6, time_end, &time);
    } else if (colon && *line && text_starts_with(line + 1, "iB Mem")) {
        long total = strtol(colon + 1, &end, 10);

        if (*line != 'G' && *line != 'T' && *end != '+')
            set_cell(layout->limit, "%ld%c", total, *line);
    }
}

static void read_pid(struct layout *layout, const char *line)
{
    const char *pid = text_starts_with(line, "Pid:") ? line + 4 : strstr(line, "/proc/");

    if (pid)
        set_cell(layout->tool.subject, "%ld", strtol(pid + strcspn(pid, DIGITS), NULL, 10));
}

const struct tool tools[] = {
    {"free", .header = "^total +used +free( +[a-z/]+)+$",
     .row = "^(Mem|Speicher|内存|Mém)\\.?(:|：)(" SIZE "){5}", .usual_header = "total used free",
     .label = "Mem: Mem.: Speicher: 内存： Mém:", .memory = "used", .noise = "-/+",
     .read_row = read_free},
    {"top", .header = "^(PID|进程|进程号) .* RES( .*)?$",
     .row =
         "^[0-9]+ +[^ ]+ +(-?[0-9]+|rt) +-?[0-9]+(" SIZE "){3} +[A-Za-z](" SIZE "){2} +[0-9]+[:,]",
     .usual_header = "PID USER PR NI VIRT RES SHR S %CPU %MEM TIME+ COMMAND", .memory = "RES",
     .subject = "PID 进程 进程号", .numbers_subjects = true,
     .noise = "top Tasks: Threads: %Cpu(s): KiB MiB GiB TiB", .unit_bytes = KIB,
     .read_other_line = read_top_summary},
    {"ps", .header = "^(" PS_NAME " +)*RS[SZ]( +" PS_NAME ")*$",
     .row = "^[^ ]+" INT SIZE SIZE INT INT " +(\\?|pts/[0-9]+|tty[A-Z]*[0-9]+) +[A-Z]",
     .usual_header = "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND", .memory = "RSS RSZ",
     .subject = "PID", .numbers_subjects = true, .unit_bytes = KIB},
    {"pidstat", .header = "^((UID|USER) +)?(PID|TGID) .*majflt/s +VSZ +RSS .*$",
     .row = "^[^ ]+" INT REAL REAL INT INT REAL " +[^ 0-9]",
     .usual_header = "UID PID minflt/s majflt/s VSZ RSS %MEM Command", .memory = "RSS",
     .subject = "PID TGID", .numbers_subjects = true, .noise = "Linux Average:", .unit_bytes = KIB,
     .is_sysstat = true},
    {"sar", .header = "^kbmemfree .*$",
     .row = "^[0-9]+" INT INT REAL INT INT INT REAL INT INT INT "$",
     .usual_header = "kbmemfree kbavail kbmemused %memused kbbuffers kbcached kbcommit %commit "
                     "kbactive kbinact kbdirty",
     .memory = "kbmemused", .noise = "Linux LINUX Average:", .unit_bytes = KIB, .is_sysstat = true,
     .read_row = read_sar},
    {"vmstat", .header = "^r +b +swpd( +[a-z]+)+",
     .row = "^[0-9]{1,3} +[0-9]{1,3}(" INT "){10}( +[0-9]{1,3}){5,6}( +[0-9]{4}-.*)?$",
     .usual_header = "r b swpd free buff cache", .memory = "free", .figure = "free+buff+cache",
     .noise = "procs --procs--", .counts_down = true, .read_row = read_vmstat},
    {"status", .row = "^(/proc/[0-9]+/status:|Vm[A-Za-z]+:[^:]*kB )*VmRSS:[ \t]*[0-9]+ kB",
     .usual_header = "VmRSS", .label = "VmRSS:", .memory = "VmRSS", .subject = "Pid",
     .unit_bytes = KIB, .read_other_line = read_pid},
    {"meminfo", .row = "^(Mem[A-Za-z]+:[^:]*kB )*MemAvailable: *[0-9]+ kB",
     .usual_header = "MemAvailable", .label = "MemAvailable:", .memory = "MemAvailable",
     .unit_bytes = KIB, .counts_down = true},
    {"docker", .header = "^[A-Z %/\t]*MEM USAGE / LIMIT[A-Z %/\t]*$",
     .row = "^[0-9a-f]{12} +[^ ]+" REAL SIZE " /" SIZE REAL,
     .usual_header = "CONTAINER ID  NAME  CPU %  MEM USAGE / LIMIT", .memory = "LIMIT",
     .subject = "NAME CONTAINER ID", .spaced_cells = true},
    {"kubectl", .header = "^(NAMESPACE +)?(POD +)?NAME +CPU\\(cores\\) .*$",
     .row = "^[a-z0-9][^ ]* +[0-9]+m +[0-9]+Mi$", .usual_header = "NAME CPU(cores) MEMORY(bytes)",
     .memory = "MEMORY(bytes)", .subject = "NAME"},
    {"kubectl", .row = "^[a-z0-9][^ ]* +[a-z0-9][^ ]* +[0-9]+m +[0-9]+Mi$",
     .usual_header = "POD NAME CPU(cores) MEMORY(bytes)", .memory = "MEMORY(bytes)",
     .subject = "NAME"},
    {"kubectl", .row = "^[a-z0-9][^ ]* +[0-9]+m +[0-9]+% +[0-9]+Mi +[0-9]+%$",
     .usual_header = "NAME CPU(cores) CPU% MEMORY(bytes) MEMORY%", .memory = "MEMORY(bytes)",
     .subject = "NAME"},
    {"sstat", .header = "^(" SLURM_NAME "[ |]+)*(Ave|Max)RSS([ |]+" SLURM_NAME ")*\\|?$",
     .memory = "AveRSS MaxRSS", .subject = "JobID JobIDRaw"},
    {"dmon", .header = "^gpu( +[a-z0-9]+)* +(fb|sm|pwr)( +[a-z0-9]+)*$", .memory = "fb",
     .subject = "gpu", .noise = "Idx HH:MM:SS YYYYMMDD", .unit_bytes = MIB, .on_device = true},
    {"nvidia-smi", .header = "^\\| Fan .*Memory-Usage \\|.*$", .memory = "Memory-Usage",
     .noise = "|", .unit_bytes = MIB, .on_device = true},
    {0},
};

struct format_names import_formats(void)
{
    struct format_names names = {"table printed"};

    for (const struct tool *tool = tools; tool->name; tool++)
        if (!word_in(tool->name, names.text))
            LIST_ADD(names.text, " ", "%s", tool->name);
    return names;
}
