#include "import/heading.h"

#include <ctype.h>

#include "import/cells.h"

#define MAX_WORDS 16
#define MEMORY_WORDS                                                                               \
    "mem memory rss pss uss vmrss maxrss rssanon res resident footprint heap ram "                 \
    "vram used allocated alloc reserved vms vsz vsize"

struct words {
    char list[MAX_WORDS][24];
    size_t count;
};

/* In lower case, split at all but letters and in camelCase: rssMB is two words, and MiB is one. */
static void split(const char *name, struct words *words)
{
    size_t length = 0;

    *words = (struct words){0};
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool in_word = isalpha(*at) || *at == '%';
        bool hump = length > 1 && isupper(*at) && islower(at[-1]) && !(*at == 'B' && at[-1] == 'i');

        if (!in_word || hump || *at == '%')
            length = 0;
        if (!in_word || (length == 0 && words->count == MAX_WORDS))
            continue;
        words->count += length == 0;
        if (length + 1 < sizeof(words->list[0]))
            words->list[words->count - 1][length++] = (char)tolower(*at);
    }
}

static size_t count_in(const struct words *words, const char *list)
{
    size_t count = 0;

    for (size_t i = 0; i < words->count; i++)
        count += word_in(words->list[i], list) != NULL;
    return count;
}

#define any_in(words, list) (count_in(words, list) > 0)
#define all_in(words, list) (count_in(words, list) == MAX((words)->count, 1))

static enum role role_of(const struct words *words, const struct heading *heading, bool has_digits)
{
    if (any_in(words, "% percent pct perc util utilization"))
        return ROLE_PERCENT;
    if (any_in(words, "clocks temperature temp power limit limits request requests read write sent "
                      "recv disk"))
        return ROLE_OTHER;
    if (any_in(words, "free available avail memfree memavailable"))
        return any_in(words, "swap filesystem space inodes") ? ROLE_OTHER
               : any_in(words, "free memfree")               ? ROLE_FREE
                                                             : ROLE_AVAILABLE;
    if (heading->unit_bytes > 0 || any_in(words, MEMORY_WORDS))
        return any_in(words, "total max maxrss peak hwm vms vsz vsize virt virtual size")
                   ? ROLE_SIDE_MEMORY
                   : ROLE_MEMORY;
    if (any_in(words, "time timestamp datetime date elapsed uptime runtime walltime unix ts") ||
        (words->count == 1 && !has_digits && (heading->unit_seconds > 0 || all_in(words, "t"))) ||
        (words->count == 2 && heading->unit_seconds > 0 && any_in(words, "t epoch")))
        return ROLE_TIME;
    if (all_in(words, "step steps iteration iter it batch epoch episode global train trainer idx "
                      "num number"))
        return has_digits ? ROLE_UNKNOWN : ROLE_STEP;
    if (!has_digits && all_in(words, "index gpu uuid pci bus id serial pid series metric pod name "
                                     "container host hostname node instance rank device process"))
        return ROLE_KEY;
    return any_in(words, "cpu loss lr accuracy acc threads") ? ROLE_OTHER : ROLE_UNKNOWN;
}

/* One letter is a unit only in brackets: "pod b" and "t" name none. */
static bool in_brackets(const char *name, char letter)
{
    return strcasestr(name, (char[]){'(', letter, ')', '\0'}) ||
           strcasestr(name, (char[]){'[', letter, ']', '\0'});
}

static struct heading parse_plain(const char *name)
{
    static const char *const smi_names[] = {"memory.used", "memory.free [", "used_gpu_memory",
                                            "used_memory ["};
    struct heading heading = {0};
    struct words words;

    split(name, &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.list[i];

        if (unit_bytes(word) > 0 && (word[1] || in_brackets(name, *word)))
            heading.unit_bytes = unit_bytes(word);
        if (unit_seconds(word) > 0)
            heading.unit_seconds = unit_seconds(word);
    }
    if (strcasestr(name, "DCGM_FI_DEV_FB_") == name)
        heading.unit_bytes = MIB;
    for (size_t i = 0; i < ARRAY_SIZE(smi_names); i++)
        heading.from_nvidia_smi |= strcasestr(name, smi_names[i]) == name;
    heading.role =
        *name == '%' ? ROLE_PERCENT : role_of(&words, &heading, strpbrk(name, "0123456789"));
    heading.names_use = any_in(&words, MEMORY_WORDS);
    heading.names_cache = any_in(&words, "cache cached buff buffers swap shared shmem dirty slab");
    heading.names_change = any_in(&words, "delta diff change increase increment growth freed");
    if (heading.from_nvidia_smi || any_in(&words, "gpu cuda vram dcgm device"))
        heading.signal = SIGNAL_DEVICE;
    return heading;
}

/* W&B names a column "RUN - METRIC", adds two for its range, and gives these as percentages. */
struct heading heading_parse(const char *name)
{
    static const char *const ranges[] = {"*__MIN*", "*__MAX*", NULL};
    static const char *const shares[] = {"system[/.]memory", "*gpu.*[0-9].memory",
                                         "*gpu.*[0-9].memoryAllocated", NULL};
    const char *metric = name;

    for (const char *at = name; (at = strstr(at, " - ")); at++)
        metric = at + strlen(" - ");
    if (text_matches_any(metric, ranges) || text_matches_any(metric, shares))
        return (struct heading){.role =
                                    text_matches_any(metric, shares) ? ROLE_PERCENT : ROLE_OTHER};

    struct heading heading = parse_plain(metric);
    bool says_nothing =
        (heading.role == ROLE_UNKNOWN || heading.role == ROLE_KEY) && !strchr(metric, '/');

    /* "RSS (MB) - web" is the other way round. */
    return says_nothing || strcspn(name, "([") < (size_t)(metric - name) ? parse_plain(name)
                                                                         : heading;
}
