/* Writing headings, paragraphs and tables, in either form. */
#include "document.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "catalog.h"
#include "command.h"
#include "common/printable.h"

/* The page has no script, and may load nothing. */
static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n"
    "body{font:14px/1.5 "
    "system-ui,sans-serif;color:#1f2933;background:#fff;max-width:1280px;margin:2em auto;padding:0 "
    "1em}\n"
    "h1{font-size:1.6em}h2{font-size:1.2em;margin-top:1.8em}h1,p{overflow-wrap:anywhere}\n"
    "table{border-collapse:collapse;width:100%}th,td{padding:1px "
    "8px;text-align:left;vertical-align:top}\n"
    "td:not(:last-child){white-space:nowrap}td:last-child{width:100%;min-width:16em}\n"
    "th,.head{border-bottom:1px solid "
    "#9aa5b1;font-weight:600}tr:hover,.line:hover{background:#f1f4f8}\n"
    ".figure{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    ".line{display:flex}.line>.figure{flex:0 0 6em;padding:1px "
    "8px}.line>:last-child{overflow-wrap:anywhere}\n"
    "summary{cursor:pointer;font-weight:600}summary>:last-child::before{content:'\\25b8  '}\n"
    "details[open]>summary>:last-child::before{content:'\\25be  '}\n"
    ".bar{background:linear-gradient(90deg,#fbd9a5 var(--share),transparent 0)}\n"
    ".good{color:#176b3a}.bad{color:#b42318}.scroll{overflow:auto}.scroll>svg{display:block}\n"
    "</style>\n";

const char *markup(const char *text) {
    char *safe = printable(text), *escaped = lasting(5 * strlen(safe) + 1, 1), *end = escaped;
    for (const char *at = safe; *at; at++)
        end += strchr("<>&\"'\\", *at) ? sprintf(end, "&#%d;", *at) : sprintf(end, "%c", *at);
    free(safe);
    return escaped;
}

static const char *shown(const document *doc, const char *text) {
    return doc->kind == DOCUMENT_TEXT ? made_lasting(printable(text)) : markup(text);
}

const char *as_time(double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; unit < 3 && fabs(seconds) < 0.9995 && seconds != 0; unit++)
        seconds *= 1000;
    const int decimals = fabs(seconds) < 9.995 ? 2 : fabs(seconds) < 99.95;
    return isfinite(seconds) ? lasting_text("%.*f %s", decimals, seconds, units[unit]) : "-";
}

static const char *as_figure(double value, int decimals, const char *unit) {
    return isfinite(value) ? lasting_text("%.*f%s", decimals, value, unit) : "-";
}

const char *as_count(double count) {
    return as_figure(count, 0, "");
}

const char *as_share(double share) {
    return as_figure(100 * share, 1, "%");
}

const char *as_ratio(double ratio) {
    return as_figure(ratio, 2, "x");
}

const char *as_billions(double rate) {
    return rate > 0 ? as_figure(rate * 1e-9, 1, "") : "-";
}

document_kind kind_of_path(const char *path, document_kind otherwise) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (dot && (strcasecmp(dot, ".html") == 0 || strcasecmp(dot, ".htm") == 0))
        return DOCUMENT_PAGE;
    return dot && strcasecmp(dot, ".svg") == 0 ? DOCUMENT_CHART : otherwise;
}

bool open_document(const char *path, document_kind kind, const char *title, document *doc) {
    doc->kind = kind;
    if (!open_output(path, 0666, &doc->out))
        return false;
    title = shown(doc, title);
    if (kind == DOCUMENT_PAGE)
        fprintf(doc->out.file, "%s<title>%s</title>\n<h1>%s</h1>\n", page_head, title, title);
    if (kind == DOCUMENT_TEXT)
        fprintf(doc->out.file, "%s\n", title);
    return true;
}

bool close_document(document *doc) {
    if (doc->kind == DOCUMENT_PAGE)
        fputs("</html>\n", doc->out.file);
    return close_outputs(&doc->out, 1, true);
}

void put_heading(document *doc, const char *text) {
    if (doc->kind != DOCUMENT_CHART)
        fprintf(doc->out.file, doc->kind == DOCUMENT_PAGE ? "<h2>%s</h2>\n" : "\n%s\n",
                shown(doc, text));
}

void put_paragraph(document *doc, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = shown(doc, made_lasting(text_of_list(format, arguments)));
    va_end(arguments);
    if (doc->kind != DOCUMENT_CHART)
        fprintf(doc->out.file, doc->kind == DOCUMENT_PAGE ? "<p>%s</p>\n" : "%s\n", text);
}
