#include "import/heading.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "import/number.h"

#define MAX_WORDS 16

struct words {
    char list[MAX_WORDS][24];
    size_t count;
};

bool word_in(const char *word, const char *list)
{
    size_t length = strlen(word);

    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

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

static bool any_in(const struct words *words, const char *list)
{
    for (size_t i = 0; i < words->count; i++)
        if (word_in(words->list[i], list))
            return true;
    return false;
}

static bool all_in(const struct words *words, const char *list)
{
    for (size_t i = 0; i < words->count; i++)
        if (!word_in(words->list[i], list))
            return false;
    return words->count > 0;
}

static enum role role_of(const struct words *words, const struct heading *heading, bool has_digits)
{
    if (any_in(words, "% percent pct util utilization clocks temperature temp power free available "
                      "avail limit limits request requests read write sent recv disk"))
        return ROLE_OTHER;
    if (heading->unit_bytes > 0 ||
        any_in(words, "mem memory rss pss uss vmrss maxrss rssanon res resident footprint heap "
                      "ram vram used allocated alloc reserved vms vsz vsize"))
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

static bool starts_with(const char *name, const char *prefix)
{
    return strncasecmp(name, prefix, strlen(prefix)) == 0;
}

struct heading heading_parse(const char *name)
{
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
    if (starts_with(name, "DCGM_FI_DEV_FB_"))
        heading.unit_bytes = MIB;
    heading.from_nvidia_smi = starts_with(name, "memory.used") ||
                              starts_with(name, "used_gpu_memory") ||
                              starts_with(name, "used_memory [");
    heading.role = role_of(&words, &heading, strpbrk(name, "0123456789"));
    if (heading.from_nvidia_smi || any_in(&words, "gpu cuda vram dcgm device"))
        heading.signal = SIGNAL_DEVICE;
    return heading;
}
