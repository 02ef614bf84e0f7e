#include "output/html/sites.h"

#include <math.h>

#include "base/units.h"
#include "model/holder_words.h"
#include "output/html/flame.h"

#define SHOWN_ROWS 10

void sites_write_line(struct page *page, const struct frame *where, const char *source)
{
    char name[1024];

    page_text(page, frame_describe(name, sizeof(name), where, true));
    if (source)
        page_element(page, "code", "%s", source);
}

static void write_sites(struct page *page, const struct explanation *explanation)
{
    static const char *const evidence[EVIDENCE_COUNT] = {"allocated", "first touched", "stored"};

    fputs("<table><tr><th>Line<th>Rate<th>Share<th>Evidence<th>PID\n", page->out);
    for (size_t i = 0; i < MIN(explanation->sites.count, SHOWN_ROWS); i++) {
        const struct site *site = &explanation->sites.items[i];

        fputs("<tr><td>", page->out);
        sites_write_line(page, &site->where, site->source);
        page_element(page, "td class=figure", "%s", format_rate(site->bytes_per_second).text);
        page_element(page, "td class=figure", "%.0f%%", 100 * site->share);
        page_element(page, "td class=figure", "%s", evidence[site->evidence]);
        page_element(page, "td class=figure", site->role ? "%d, %s" : "%d", site->pid, site->role);
    }
    fputs("</table>\n", page->out);
}

static void write_holder_table(struct page *page, const struct holder *holders, size_t count)
{
    char text[1024], more[256];

    fputs("<table class=holders><tr><th>Variable<th>What it has<th>Kept at\n", page->out);
    for (const struct holder *holder = holders; holder < holders + MIN(count, SHOWN_ROWS);
         holder++) {
        fputs("<tr><td>", page->out);
        page_element(page, "b", "%s", holder->name ?: "(no name)");
        if (holder->class_name || holder->function)
            page_element(page, "span", holder->class_name ? "in %s" : "in %s()",
                         holder->class_name ?: holder->function);
        page_element(page, "div class=faint", "%s (%s)", holder->file ?: "",
                     holder_processes(more, sizeof(more), holder));
        fputs("<td>", page->out);
        page_element(page, "div", "%s", holder_sizes(text, sizeof(text), holder));
        page_element(page, "div class=faint", "%s", holder_contents(text, sizeof(text), holder));
        page_element(page, "div", "%s", holder_bound(text, sizeof(text), holder));
        fputs("<td>", page->out);
        if (holder->kept_at.where.file)
            sites_write_line(page, &holder->kept_at.where, holder->kept_at.source);
        if (holder->kept_in_library.where.file)
            page_element(page, "div class=faint", "through %s",
                         frame_describe(text, sizeof(text), &holder->kept_in_library.where, false));
    }
    fputs("</table>\n", page->out);
}

static void write_holders(struct page *page, const struct explanation *explanation)
{
    page_element(page, "h2", "Held by");
    if (explanation->holders.count) {
        write_holder_table(page, explanation->holders.items, explanation->holders.count);
        return;
    }
    page_element(page, "p", "No Python container or variable was seen to grow%s.",
                 explanation->holder_search == HOLDERS_PARTIAL ? ", but the search was partial"
                                                               : "");
    if (explanation->largest.count) {
        page_element(page, "h2", "Largest now");
        write_holder_table(page, explanation->largest.items, explanation->largest.count);
    }
}

void sites_write(struct page *page, const struct explanation *explanation)
{
    char parts[256];

    if (explanation->holder_search != HOLDERS_NOT_SOUGHT)
        write_holders(page, explanation);
    page_element(page, "h2", "Allocated at");
    if (!explanation->sites.count)
        page_element(page, "p", "%s",
                     explanation->lacks_probes ? "Unknown, since there were no probes."
                                               : no_sites_in_words(explanation));
    else
        write_sites(page, explanation);
    if (*growth_in_parts(parts, sizeof(parts), explanation))
        page_element(page, "p class=faint", "Host memory grew by %s over %s: %s.",
                     format_rate(explanation->growth_bytes_per_second).text,
                     format_duration(explanation->seconds).text, parts);
    else if (explanation->sites.count && !isnan(explanation->explained_share))
        page_element(page, "p class=faint", "These explain %.0f%% of the %s measured over %s.",
                     100 * explanation->explained_share,
                     format_rate(explanation->growth_bytes_per_second).text,
                     format_duration(explanation->seconds).text);
    ARRAY_EACH(note, &explanation->notes)
        page_element(page, "p class=faint", "%s", *note);
    flame_write(page, explanation);
}
