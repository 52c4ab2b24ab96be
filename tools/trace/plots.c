/* The roofline, and the chart of ratios. */
#include "plots.h"

enum {
    WIDTH = 900,
    LINE = 20, /* the height of a bar or a label */
    LETTER = 7,
    MOST_POINTS = 200,
    MOST_LABELS = 12
};

/* From values to pixels, logarithmically. */
typedef struct axis {
    double low, high, from, to;
} axis;

static double place(const axis *on, double value) {
    return on->from + (on->to - on->from) * log(value / on->low) / log(on->high / on->low);
}

static bool is_drawable(double value) {
    return value > 1e-9 && value < 1e9;
}

static void include(axis *on, double value) {
    on->low = fmin(on->low, value);
    on->high = fmax(on->high, value);
}

static void begin_svg(FILE *out, const char *name, double height) {
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" aria-label=\"%s\" width=\"%d\" "
            "viewBox=\"0 0 %d %.0f\" style=\"max-width:100%%\" font-family=\"sans-serif\" "
            "font-size=\"13\" fill=\"#1f2933\">\n<rect width=\"100%%\" height=\"100%%\" "
            "fill=\"#fff\"/>\n",
            markup(name), WIDTH, WIDTH, height);
}

static void put_label(FILE *out, double x, double y, const char *anchor, const char *text) {
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n", x, y + 4, anchor,
            markup(text));
}

static void put_rule(FILE *out, double x1, double y1, double x2, double y2, const char *colour) {
    fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\"/>\n", x1, y1, x2, y2, colour);
}

static void put_grid(FILE *out, const axis *x, const axis *y) {
    for (int power = (int)ceil(log10(x->low)); pow(10, power) <= x->high; power++) {
        const double at = place(x, pow(10, power));
        put_rule(out, at, y->from, at, y->to, "#e4e7eb");
        put_label(out, at, y->from + 12, "middle", lasting_text("%g", pow(10, power)));
    }
    for (int power = (int)ceil(log10(y->low)); pow(10, power) <= y->high; power++) {
        const double at = place(y, pow(10, power));
        put_rule(out, x->from, at, x->to, at, "#e4e7eb");
        put_label(out, x->from - 6, at, "end", lasting_text("%g", pow(10, power)));
    }
    put_label(out, (x->from + x->to) / 2, y->from + 32, "middle", "operations for each byte");
    put_label(out, x->from - 6, y->to - 14, "end", "Gop/s");
}

static void put_roof(FILE *out, const axis *x, const axis *y, roof r, const char *name,
                     double lift) {
    const double peak = r.operations * 1e-9, slope = r.bytes * 1e-9;
    const double start = fmax(x->low, y->low / slope), top = place(y, peak);
    fprintf(out,
            "<path d=\"M%.1f %.1fL%.1f %.1fH%.1f\" fill=\"none\" stroke=\"#52606d\" "
            "stroke-width=\"2\"/>\n",
            place(x, start), place(y, start * slope), place(x, peak / slope), top, x->to);
    put_label(out, x->to, top - lift, "end", name);
}

typedef struct point {
    const kernel *kernel;
    double x, y;
} point;

static bool is_crowded(point at, const point *labelled, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fabs(labelled[i].y - at.y) < 14 && fabs(labelled[i].x - at.x) < 14 * LETTER)
            return true;
    return false;
}

static void put_points(FILE *out, const point *points, size_t count, double seconds) {
    point labelled[MOST_LABELS];
    size_t label_count = 0;
    for (const point *at = points; at < points + count; at++) {
        const kernel *k = at->kernel;
        const double radius = 3 + 24 * sqrt(k->total.seconds / seconds);
        fprintf(out,
                "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\" fill=\"#e8890c\" fill-opacity=\".45\" "
                "stroke=\"#b86a06\"><title>%s (%s) %s: %s</title></circle>\n",
                at->x, at->y, radius, markup(k->family->op->name), markup(k->family->types),
                markup(k->total.name), as_time(k->total.seconds));
        if (label_count < MOST_LABELS && !is_crowded(*at, labelled, label_count))
            labelled[label_count++] = *at;
    }
    for (const point *at = labelled; at < labelled + label_count; at++)
        put_label(out, at->x + 6 + 24 * sqrt(at->kernel->total.seconds / seconds), at->y, "start",
                  at->kernel->family->op->name);
}

void put_roofline(document *doc, tally *const *kernels, const limits *within, double seconds) {
    axis x = {0.1, 10, 60, WIDTH - 20}, y = {1, 10, 380, 30};
    point points[MOST_POINTS];
    size_t count = 0;
    for (; *kernels && count < MOST_POINTS; kernels++) {
        const kernel *k = (const kernel *)*kernels;
        const point at = {k, k->operations / k->bytes, k->operations / k->total.seconds * 1e-9};
        if (!is_drawable(at.x) || !is_drawable(at.y))
            continue;
        points[count++] = at;
        include(&x, at.x);
        include(&y, at.y);
    }
    const roof roofs[] = {within->alone, within->together};
    const bool has_roof =
        is_drawable(roofs[0].bytes * 1e-9) && is_drawable(roofs[0].operations * 1e-9);
    const size_t roof_count =
        !has_roof                                                                      ? 0
        : roofs[1].operations > roofs[0].operations || roofs[1].bytes > roofs[0].bytes ? 2
                                                                                       : 1;
    for (size_t i = 0; i < roof_count; i++) {
        include(&x, roofs[i].operations / roofs[i].bytes);
        include(&y, roofs[i].operations * 1e-9);
    }
    x.low /= 1.5, x.high *= 4, y.low /= 1.5, y.high *= 1.5;
    begin_svg(doc->out.file, "Roofline", y.from + 45);
    put_grid(doc->out.file, &x, &y);
    for (size_t i = 0; i < roof_count; i++)
        put_roof(doc->out.file, &x, &y, roofs[i],
                 roof_count == 1 ? "ceiling"
                 : i             ? "all threads"
                                 : "one thread",
                 i + 1 < roof_count ? -10 : 10);
    for (point *at = points; at < points + count; at++)
        *at = (point){at->kernel, place(&x, at->x), place(&y, at->y)};
    put_points(doc->out.file, points, count, seconds);
    fputs("</svg>\n", doc->out.file);
}

void put_bars(document *doc, const char *caption, const bar *bars, size_t count) {
    if (doc->kind == DOCUMENT_TEXT)
        return;
    FILE *out = doc->out.file;
    axis x = {0.8, 2, 0, WIDTH - 60};
    for (const bar *each = bars; each < bars + count; each++) {
        x.from = fmax(x.from, fmin(WIDTH / 2.0, 20.0 + LETTER * (double)strlen(each->name)));
        include(&x, is_drawable(each->ratio) ? each->ratio : 1);
    }
    const double one = place(&x, 1), bottom = LINE * (2.0 + (double)count);
    begin_svg(out, caption, bottom + LINE / 2.0);
    put_label(out, WIDTH / 2.0, LINE * 0.75, "middle", caption);
    for (size_t i = 0; i < count; i++) {
        const double y = LINE * (2.0 + (double)i);
        const double end = is_drawable(bars[i].ratio) ? place(&x, bars[i].ratio) : one;
        put_label(out, x.from - 8, y, "end", bars[i].name);
        fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"14\" fill=\"%s\"/>\n",
                fmin(one, end), y - 7, fabs(end - one), end < one ? "#b42318" : "#e8890c");
        put_label(out, fmax(one, end) + 6, y, "start", as_ratio(bars[i].ratio));
    }
    put_rule(out, one, 1.4 * LINE, one, bottom - 0.4 * LINE, "#52606d");
    fputs("</svg>\n", out);
}
