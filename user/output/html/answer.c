#include "output/html/answer.h"

#include "base/text.h"
#include "model/holder_words.h"
#include "output/html/sites.h"

static const char *const evidence_labels[EVIDENCE_COUNT] = {"Allocated at", "First touched at",
                                                            "Stored at"};

static bool is_given(const char *text)
{
    return text && *text;
}

static void write_program(struct page *page, const struct answer *answer)
{
    const struct explanation *explanation = answer->explanation;
    const char *script =
        explanation && is_given(explanation->script) ? explanation->script : answer->script;
    char text[1024];

    text_copy(text, sizeof(text), is_given(script) ? script : "A job");
    if (is_given(answer->host))
        text_append(text, sizeof(text), " on %s", answer->host);
    for (size_t i = 0; explanation && i < explanation->versions.count; i++)
        text_append(text, sizeof(text), "%s%s %s", i ? ", " : ", with ",
                    explanation->versions.items[i].name, explanation->versions.items[i].number);
    page_element(page, "p class=faint", "%s", text);
}

static void write_row(struct page *page, const char *label, const char *text)
{
    if (!is_given(text))
        return;
    page_element(page, "dt", "%s", label);
    page_element(page, "dd", "%s", text);
}

static void write_holder(struct page *page, const struct holder *holder)
{
    char text[1024];

    fputs("<dt>Held by<dd>", page->out);
    page_element(page, "b", "%s", holder_describe(text, sizeof(text), holder));
    page_element(page, "div", "%s", holder_sizes(text, sizeof(text), holder));
    page_element(page, "div class=faint", "%s", holder_contents(text, sizeof(text), holder));
    if (!holder->kept_at.where.file)
        return;
    fputs("<dt>Kept at<dd>", page->out);
    sites_write_line(page, &holder->kept_at.where, holder->kept_at.source);
    if (holder->kept_at.is_from_source)
        page_element(page, "div class=faint", FROM_SOURCE_WORDS);
}

static void write_fix(struct page *page, const struct answer *answer)
{
    const struct explanation *explanation = answer->explanation;

    if (!explanation ||
        !(explanation->hints.count || explanation->holders.count || explanation->next)) {
        write_row(page, "Try", answer->advice);
        return;
    }
    fputs("<dt>Try<dd>", page->out);
    ARRAY_EACH(hint, &explanation->hints)
        page_element(page, "div", "%s", *hint);
    if (explanation->holders.count && !explanation->hints.count)
        page_element(page, "div",
                     "Keep less in it: empty it now and then, bound it, or write its "
                     "items to disk.");
    if (explanation->next)
        page_element(page, "div", "%s", explanation->next);
}

void answer_write(struct page *page, const struct answer *answer)
{
    const struct explanation *explanation = answer->explanation;

    write_program(page, answer);
    fputs("<dl>", page->out);
    write_row(page, "Note", answer->caveat);
    if (explanation && explanation->holders.count)
        write_holder(page, explanation->holders.items);
    else if (is_given(answer->cause) || !explanation || explanation->sites.count)
        write_row(page, "Cause", answer->cause);
    else
        write_row(page, "Found", no_sites_in_words(explanation));
    if (explanation && explanation->sites.count) {
        const struct site *site = explanation->sites.items;

        page_element(page, "dt", "%s", evidence_labels[site->evidence]);
        fputs("<dd>", page->out);
        sites_write_line(page, &site->where, site->source);
    }
    write_fix(page, answer);
    write_row(page, answer->has_ended ? "How it ended" : "At the last look", answer->state);
    fputs("</dl>\n", page->out);
}
