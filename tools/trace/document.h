/* A report, as plain text or as one HTML page. All text is escaped here, so it may be anyone's. */
#ifndef TOOLS_TRACE_DOCUMENT_H
#define TOOLS_TRACE_DOCUMENT_H

#include <stdbool.h>
#include <stdio.h>

#include "output.h"

typedef enum document_kind {
    DOCUMENT_TEXT,
    DOCUMENT_PAGE,
    DOCUMENT_CHART /* one SVG element, and nothing else */
} document_kind;

typedef struct document {
    output_file out;
    document_kind kind;
} document;

/* By the path's extension, which may be .html or .svg. */
document_kind kind_of_path(const char *path, document_kind otherwise);

/* Both complain if they fail. A null path is stdout. */
bool open_document(const char *path, document_kind kind, const char *title, document *doc);
bool close_document(document *doc);

void put_heading(document *doc, const char *text);
__attribute__((format(printf, 2, 3))) void put_paragraph(document *doc, const char *format, ...);

enum {
    TABLE_COLUMNS = 10
};

typedef struct row {
    const char *cells[TABLE_COLUMNS];
    int depth;        /* in a tree, whose last column is indented, and folds on a page */
    double share;     /* the length of a bar behind the first cell, from 0 to 1 */
    const char *tone; /* "good", "bad" or null */
    struct row *next;
} row;

/* The first `figures` columns are aligned to the right. */
typedef struct table {
    row header;
    int figures;
    bool is_tree;
    row *last;
} table;

void add_row(table *to, row added);
void put_table(document *doc, const table *rows);

/* These return lasting text. A figure that is not a finite number is "-". */
const char *markup(const char *text); /* escaped for HTML, SVG or a Graphviz string */
const char *as_time(double seconds);
const char *as_count(double count);
const char *as_share(double share);
const char *as_ratio(double ratio);
const char *as_billions(double rate);

#endif
