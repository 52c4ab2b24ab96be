/* Where the time went: by span, by op and by kernel. */
#include "report.h"

enum {
    MOST_LINES = 2000 /* after this many, a tree unfolds no more spans */
};

typedef struct detail {
    size_t rows;        /* of a table, and of each span */
    double least_share; /* of a span or a call in a large tree */
    size_t small_tree;  /* this many spans are all shown */
} detail;

static detail detail_of(const document *doc) {
    return doc->kind == DOCUMENT_PAGE ? (detail){200, 5e-4, 200} : (detail){20, 5e-3, 8};
}

static double seconds_of(const tallies *list) {
    double sum = 0;
    for (const tally *each = list->first; each; each = each->next)
        sum += each->seconds;
    return sum;
}

static double inner_seconds(const span *s) {
    return seconds_of(&s->spans) + seconds_of(&s->calls);
}

typedef struct tree {
    table table;
    size_t rows;
    double whole, least;
    size_t lines;
} tree;

static void add_line(tree *to, const tally *line, double self, int depth) {
    const double share = line->seconds / to->whole;
    to->lines++;
    add_row(&to->table, (row){.cells = {as_share(share), as_time(line->seconds), as_time(self),
                                        as_count(line->count), line->name},
                              .depth = depth,
                              .share = share});
}

static void add_members(tree *to, const span *parent, int depth) {
    tally **spans = by_cost(&parent->spans), **calls = by_cost(&parent->calls), rest = {0};
    size_t shown = 0, hidden = 0;
    while (*spans || *calls) {
        const bool is_span = *spans && (!*calls || (*spans)->seconds >= (*calls)->seconds);
        const tally *line = is_span ? *spans++ : *calls++;
        if (line->seconds < to->least || shown++ >= to->rows) {
            rest.count += line->count;
            rest.seconds += line->seconds;
            hidden++;
        } else if (is_span) {
            const span *inner = (const span *)line;
            add_line(to, line, fmax(0, line->seconds - inner_seconds(inner)), depth);
            if (to->lines < MOST_LINES)
                add_members(to, inner, depth + 1);
        } else {
            const tally leaf = {lasting_text("%s()", line->name), line->count, line->seconds, NULL};
            add_line(to, &leaf, line->seconds, depth);
        }
    }
    rest.name = lasting_text("(%zu more)", hidden);
    if (hidden > 0)
        add_line(to, &rest, NAN, depth);
}

static void put_spans(document *doc, const profile *of) {
    const detail wanted = detail_of(doc);
    const double whole = inner_seconds(&of->root);
    tree spans = {{.header.cells = {"Share", "Total", "Self", "Count", "Span or call()"},
                   .figures = 4,
                   .is_tree = true},
                  wanted.rows,
                  whole,
                  of->span_count > wanted.small_tree ? wanted.least_share * whole : 0,
                  0};
    add_members(&spans, &of->root, 0);
    put_heading(doc, "Spans");
    put_table(doc, &spans.table);
}

static tally **kernels_by_cost(const profile *of) {
    size_t count = 0;
    for (const tally *f = of->families.first; f; f = f->next)
        count += ((const family *)f)->kernels.count;
    tally **all = lasting(count + 1, sizeof(tally *)), **end = all;
    for (const tally *f = of->families.first; f; f = f->next)
        for (tally *k = ((const family *)f)->kernels.first; k; k = k->next)
            *end++ = k;
    sort_by_cost(all, count);
    return all;
}

/* Some kernels together. */
typedef struct work {
    double bytes, operations, least_seconds;
} work;

static void add_work(work *sum, const limits *within, const kernel *k) {
    sum->bytes += k->bytes;
    sum->operations += k->operations;
    sum->least_seconds += least_seconds(within, k);
}

enum {
    COST_COLUMNS = 7
};

#define COST_HEADERS "Share", "Time", "Calls", "Each", "GB/s", "Gop/s", "Of ceiling"

static row cost_row(const profile *of, const tally *t, work done) {
    const double share = t->seconds / of->calls.seconds;
    return (row){.cells = {as_share(share), as_time(t->seconds), as_count(t->count),
                           as_time(t->seconds / t->count), as_billions(done.bytes / t->seconds),
                           as_billions(done.operations / t->seconds),
                           as_share(done.least_seconds / t->seconds)},
                 .share = share};
}

/* Says what is left of a list after the rows of its table. */
static void put_costs(document *doc, const profile *of, const char *heading, const table *rows,
                      tally **rest) {
    size_t count = 0;
    double seconds = 0;
    for (; rest[count]; count++)
        seconds += rest[count]->seconds;
    put_heading(doc, heading);
    put_table(doc, rows);
    if (count > 0)
        put_paragraph(doc, "  and %zu more, which take %s", count,
                      as_share(seconds / of->calls.seconds));
}

static void put_ops(document *doc, const profile *of, const limits *within, tally **kernels) {
    table rows = {.header.cells = {COST_HEADERS, "Op"}, .figures = COST_COLUMNS};
    tally **op = by_cost(&of->ops);
    for (size_t i = 0; *op && i < detail_of(doc).rows; i++, op++) {
        work done = {0};
        for (tally **k = kernels; *k; k++)
            if (((kernel *)*k)->family->op == *op)
                add_work(&done, within, (kernel *)*k);
        row line = cost_row(of, *op, done);
        line.cells[COST_COLUMNS] = (*op)->name;
        add_row(&rows, line);
    }
    put_costs(doc, of, "Ops", &rows, op);
}

static void put_kernels(document *doc, const profile *of, const limits *within, tally **kernels) {
    table rows = {.header.cells = {COST_HEADERS, "Kernel", "Variant", "Shapes"},
                  .figures = COST_COLUMNS};
    for (size_t i = 0; *kernels && i < detail_of(doc).rows; i++, kernels++) {
        const kernel *k = (const kernel *)*kernels;
        const family *f = k->family;
        work done = {0};
        add_work(&done, within, k);
        row line = cost_row(of, &k->total, done);
        line.cells[COST_COLUMNS] = lasting_text("%s %s", f->op->name, f->types);
        line.cells[COST_COLUMNS + 1] =
            f->threads > 1 ? lasting_text("%s, %d threads", f->variant, f->threads) : f->variant;
        line.cells[COST_COLUMNS + 2] = k->total.name;
        add_row(&rows, line);
    }
    put_costs(doc, of, "Kernels", &rows, kernels);
}

void put_report(document *doc, const profile *of, const limits *within) {
    tally **kernels = kernels_by_cost(of);
    work done = {0};
    for (tally **k = kernels; *k; k++)
        add_work(&done, within, (kernel *)*k);
    const double share = done.least_seconds / of->calls.seconds;
    put_paragraph(doc, "%s calls took %s on %s (%s)%s.", as_count(of->calls.count),
                  as_time(of->calls.seconds), *of->facts.cpu ? of->facts.cpu : "an unnamed CPU",
                  of->facts.target,
                  isfinite(share) ? lasting_text(", at %s of the ceiling", as_share(share)) : "");
    put_paragraph(doc, "%s", within->origin);
    put_findings(doc, of);
    if (of->span_count > 0)
        put_spans(doc, of);
    if (!*kernels)
        return;
    put_ops(doc, of, within, kernels);
    if (doc->kind == DOCUMENT_PAGE) {
        put_heading(doc, "Roofline");
        put_paragraph(
            doc,
            "A circle's area grows with its time. The ceilings are those of main memory and of "
            "f32, so work in cache or on integers may pass them.");
        put_roofline(doc, kernels, within, of->calls.seconds);
        put_heading(doc, "Graph");
        put_graph(doc, of->flow, of->calls.seconds);
    }
    put_kernels(doc, of, within, kernels);
}
