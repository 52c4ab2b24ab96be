/* The execution graph, laid out by Graphviz. */
#include <stdlib.h>
#include <unistd.h>

#include "plots.h"
#include "process.h"

/* More than this cannot be read, and takes Graphviz minutes. */
enum {
    MOST_STEPS = 120,
    MOST_LINKS = 240,
    LONGEST_LABEL = 48
};

static const char *label(const char *text) {
    size_t length = strnlen(text, LONGEST_LABEL);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    const char *escaped =
        markup(lasting_text("%.*s%s", (int)length, text, text[length] ? "..." : ""));
    char *doubled = lasting(2 * strlen(escaped) + 1, 1), *end = doubled;
    /* Graphviz reads entities before its own escapes. */
    for (const char *at = escaped; *at; *end++ = *at++)
        if (strncmp(at, "&#92;", 5) == 0)
            end = stpcpy(end, "&#92;");
    return doubled;
}

static void write_step(FILE *out, const step *s, double seconds) {
    const double share = seconds > 0 ? s->total.seconds / seconds : 0;
    fprintf(out,
            "n%zu [label=\"%s   %s\\n%s\\n%s x %s\" tooltip=\"%s\" fillcolor=\"0.09 %.2f 1\"%s]\n",
            s->number, label(s->total.name), as_share(share), label(s->shapes),
            as_count(s->total.count), as_time(s->total.seconds / s->total.count), label(s->types),
            fmin(0.7, 0.03 + 4 * share), s->is_slow ? " color=\"#b42318\" penwidth=2" : "");
}

/* In the order that they first ran, which makes the links that go up the page those of loops. */
static void write_steps(FILE *out, const flow *of, double seconds) {
    const step *drawn[MOST_STEPS];
    size_t count = 0;
    for (const tally *each = of->steps.first; each; each = each->next)
        if (((const step *)each)->number > 0)
            drawn[count++] = (const step *)each;
    while (count-- > 0) {
        const span *around = drawn[count]->span;
        if (around->parent) /* the parts of a subgraph add up */
            fprintf(out, "subgraph \"cluster%zu\" {label=\"%s\"\n", around->number,
                    label(span_path(around)));
        write_step(out, drawn[count], seconds);
        fputs(around->parent ? "}\n" : "", out);
    }
}

/* The busiest first, and then null. */
static const edge **links_to_draw(const flow *of) {
    const edge **drawn = lasting(MOST_LINKS + 1, sizeof(edge *));
    size_t count = 0;
    for (tally **each = by_cost(&of->links); *each && count < MOST_LINKS; each++) {
        const edge *l = (const edge *)*each;
        if (l->from->number > 0 && l->to->number > 0)
            drawn[count++] = l;
    }
    return drawn;
}

static void write_graph(FILE *out, const flow *of, double seconds) {
    fputs("digraph calls {ranksep=0.25 nodesep=0.2 fontname=Helvetica fontsize=11 "
          "labeljust=l color=\"#9aa5b1\" style=rounded\n"
          "node [shape=box style=\"filled,rounded\" fontname=Helvetica fontsize=9 "
          "color=\"#9aa5b1\"]\n"
          "edge [color=\"#7b8794\" arrowsize=0.6]\n",
          out);
    write_steps(out, of, seconds);
    for (const edge **l = links_to_draw(of); *l; l++)
        fprintf(out, "n%zu -> n%zu [tooltip=\"%s times\"]\n", (*l)->from->number, (*l)->to->number,
                as_count((*l)->total.count));
    fputs("}\n", out);
}

/* To be freed; or null. */
static char *draw(const flow *of, double seconds) {
    FILE *file = is_runnable("dot") ? tmpfile() : NULL;
    if (!file)
        return NULL;
    write_graph(file, of, seconds);
    rewind(file);
    words line = {0};
    add_split(&line, lasting_text("dot -Tsvg /dev/fd/%d", fileno(file)));
    char *svg = capture(&line);
    fclose(file);
    return svg;
}

static void put_links(document *doc, const flow *of) {
    table links = {.header.cells = {"Times", "From", "To", "In"}, .figures = 1};
    for (const edge **l = links_to_draw(of); *l; l++)
        add_row(&links, (row){.cells = {as_count((*l)->total.count), (*l)->from->total.name,
                                        (*l)->to->total.name, span_path((*l)->to->span)}});
    put_paragraph(
        doc, "Graphviz's dot, which draws the graph, is missing or failed. These are its links.");
    put_table(doc, &links);
}

void put_graph(document *doc, const flow *of, double seconds) {
    tally **steps = by_cost(&of->steps);
    for (size_t i = 0; steps[i] && i < MOST_STEPS; i++)
        ((step *)steps[i])->number = i + 1;
    put_paragraph(doc, "An arrow goes from a call to one that read its output. Repeats are folded, "
                       "with the shapes of the first; a red border marks a slow path.");
    if (of->steps.count > MOST_STEPS)
        put_paragraph(doc, "These are the costliest %d of %zu steps.", MOST_STEPS, of->steps.count);
    char *drawing = draw(of, seconds);
    const char *svg = drawing ? strstr(drawing, "<svg") : NULL;
    if (svg)
        fprintf(doc->out.file, "<div class=\"scroll\" id=\"graph\">%s</div>\n", svg);
    else
        put_links(doc, of);
    free(drawing);
}
