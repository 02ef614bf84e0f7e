#include "output/html/page.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"

static const char head[] =
    "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
    "<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2430;--faint:#5d6877;--rule:#dde2e8;--paper:#fff;"
    "--line:#1f66b3;--alarm:#c2341f;--calm:#1c7a45}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ee;--faint:#9aa5b3;--rule:#333c48;"
    "--paper:#14181e;--line:#6db1f7;--alarm:#ff8670;--calm:#5ccf8f}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1040px;margin:0 auto;padding:8px 24px;overflow-wrap:anywhere}\n"
    "h1{font-size:22px;margin:16px 0 4px}h2{font-size:17px;margin:24px 0 6px}p{margin:4px 0}\n"
    ".faint,footer,th{color:var(--faint)}footer{font-size:13px;margin:24px 0}\n"
    ".growing{color:var(--alarm)}.steady{color:var(--calm)}.unknown{color:var(--faint)}\n"
    ".charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(420px,100%),1fr));gap:"
    "8px 24px}\n"
    "figure{margin:12px 0 0;max-width:680px}figcaption{font-weight:600}\n"
    "svg{width:100%;font-size:11px}svg text{fill:var(--faint)}svg *{stroke-linejoin:round}\n"
    ".grid{stroke:var(--rule)}.series{fill:none;stroke:var(--line);stroke-width:1.8}\n"
    ".episode{fill:var(--alarm);opacity:.1}.limit{stroke:var(--alarm)}\n"
    ".warning{fill:var(--alarm);opacity:.2}\n"
    ".forecast{stroke:var(--alarm);stroke-width:1.8;stroke-dasharray:5 4}svg "
    ".mark{fill:var(--alarm)}\n"
    ".warned{stroke:var(--alarm);stroke-dasharray:2 "
    "3}.death{stroke:var(--alarm);stroke-width:2.5}\n"
    ".process{fill:none;stroke:var(--hue);stroke-width:1.2}.whole{--hue:var(--line)}\n"
    ".c0{--hue:#d9822b}.c1{--hue:#2a9d8f}.c2{--hue:#9b6bd3}.c3{--hue:#d45d9b}.c4{--hue:#7f9a2e}"
    ".c5{--hue:#8c6d5a}.c6{--hue:#39a7d0}.c7{--hue:#8a93a0}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:0 14px;font-size:13px}.legend span::before{"
    "content:'';display:inline-block;width:14px;margin:0 5px 3px 0;border-top:3px solid "
    "var(--hue)}\n"
    "dl{display:grid;grid-template-columns:max-content 1fr;gap:8px 20px;margin:12px 0;"
    "padding:12px 16px;border:1px solid var(--rule);border-left:4px solid var(--line)}\n"
    "dt{color:var(--faint)}dd{margin:0}\n"
    "table{border-collapse:collapse;width:100%}th{font-weight:400;text-align:left}\n"
    "td,th{padding:4px 16px 4px 0;border-bottom:1px solid var(--rule);vertical-align:top}\n"
    "th,.figure{white-space:nowrap}.holders{table-layout:fixed}\n"
    "code{font:13px ui-monospace,monospace;display:block}summary{cursor:pointer;margin:4px 0}\n"
    "@media(max-width:600px){body{padding:8px 12px}dl{display:block}dd+dt{margin-top:8px}"
    "svg{font-size:13px}tr:first-child{display:none}tr{display:flex;flex-wrap:wrap;padding:4px 0;"
    "border-bottom:1px solid "
    "var(--rule)}td{border:0;padding-block:1px}td:not(.figure){width:100%}}\n"
    ".flame{position:relative;overflow:hidden;height:var(--folded)}\n"
    ".flame div{position:absolute;height:17px;font:11px/17px ui-monospace,monospace;"
    "box-sizing:border-box;border-right:1px solid var(--paper);text-indent:3px;white-space:nowrap;"
    "overflow:hidden;text-overflow:ellipsis;color:#1c2430;background:#d5dbe3}\n"
    ".flame .python{background:#b5d4f5}.flame .own{background:#ffb59f}.flame "
    ".folded{display:none}\n"
    "details[open]+.flame{height:var(--unfolded)}details[open]+.flame .folded{display:block}\n"
    "</style>\n";

int page_open(struct page *page, const char *title)
{
    page->out = open_memstream(&page->text, &page->size);
    if (!page->out) {
        log_error("out of memory");
        return -ENOMEM;
    }
    fputs(head, page->out);
    page_element(page, "title", "%s - memcreep", title);
    page_element(page, "h1", "%s", title);
    return 0;
}

int page_save(struct page *page, const char *path)
{
    page_element(page, "footer", "memcreep " MEMCREEP_VERSION ", %s",
                 format_wall_time(clock_wall_seconds()).text);
    fputs("</html>\n", page->out);

    int err = fclose(page->out) ? -ENOMEM : 0;

    if (err)
        log_error("out of memory");
    err = err ?: output_file_save(path, page->text, page->size);
    free(page->text);
    return err;
}

void page_discard(struct page *page)
{
    fclose(page->out);
    free(page->text);
}

void page_text(struct page *page, const char *text)
{
    char safe[8192];

    for (const char *at = text_escape(safe, sizeof(safe), text); *at; at++) {
        if (strchr("<>&\"'", *at))
            fprintf(page->out, "&#%d;", *at);
        else
            fputc(*at, page->out);
    }
}

void page_element(struct page *page, const char *tag, const char *format, ...)
{
    char text[2048];

    TEXT_FORMAT_ARGUMENTS(text, sizeof(text), format);
    fprintf(page->out, "<%s>", tag);
    page_text(page, text);
    fprintf(page->out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}
