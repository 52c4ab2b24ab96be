/* The pictures in a report, as SVG. A text document has none. */
#ifndef TOOLS_TRACE_PLOTS_H
#define TOOLS_TRACE_PLOTS_H

#include "document.h"
#include "flow.h"
#include "roof.h"

/* `kernels` are the costliest first, and then null. */
void put_roofline(document *doc, tally *const *kernels, const limits *within, double seconds);

/* Bars from 1, on a logarithmic axis: longer to the right is better. */
typedef struct bar {
    const char *name;
    double ratio;
} bar;

void put_bars(document *doc, const char *caption, const bar *bars, size_t count);

/* Graphviz draws it. Without that, it is a table. */
void put_graph(document *doc, const flow *of, double seconds);

#endif
