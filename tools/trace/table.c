/* Laying out a table: in columns of text, as an HTML table, or as a tree that folds. */
#include <math.h>
#include <stdlib.h>

#include "catalog.h"
#include "common/printable.h"
#include "document.h"

enum {
    WIDEST_PADDED = 40, /* a longer cell pushes the rest of its line along */
    OPEN_DEPTH = 3      /* a tree starts with this many levels unfolded */
};

void add_row(table *to, row added) {
    row *copy = lasting(1, sizeof *copy);
    *copy = added;
    (to->last ? to->last : &to->header)->next = copy;
    to->last = copy;
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static const char *cell_text(const row *line, int column) {
    return made_lasting(printable(line->cells[column] ? line->cells[column] : ""));
}

static void put_text(FILE *out, const table *rows, int columns) {
    int widths[TABLE_COLUMNS] = {0};
    for (const row *line = &rows->header; line; line = line->next)
        for (int i = 0; i < columns; i++)
            widths[i] = (int)fmax(widths[i], fmin(width_of(cell_text(line, i)), WIDEST_PADDED));
    for (const row *line = &rows->header; line; line = line->next) {
        for (int i = 0, owed = 0; i < columns; i++) {
            const char *text = cell_text(line, i);
            const int padding = (int)fmax(0, widths[i] - width_of(text));
            owed += 2 + (i < rows->figures ? padding : i == columns - 1 ? 2 * line->depth : 0);
            if (*text)
                fprintf(out, "%*s%s", owed, "", text);
            owed = (*text ? 0 : owed) + (i < rows->figures ? 0 : padding);
        }
        fputc('\n', out);
    }
}

static void put_cells(FILE *out, const table *rows, const row *line, int columns, const char *tag) {
    for (int i = 0; i < columns; i++) {
        fprintf(out, "<%s", tag);
        if (i == 0 && line->share > 0)
            fprintf(out, " class=\"figure bar\" style=\"--share:%.1f%%\"",
                    100 * fmin(1, line->share));
        else if (i < rows->figures)
            fputs(" class=\"figure\"", out);
        else if (rows->is_tree)
            fprintf(out, " style=\"padding-left:%dem\"", 1 + line->depth);
        fprintf(out, ">%s</%s>", markup(line->cells[i] ? line->cells[i] : ""), tag);
    }
}

static void put_grid(FILE *out, const table *rows, int columns) {
    fputs("<div class=\"scroll\"><table>\n", out);
    for (const row *line = &rows->header; line; line = line->next) {
        fprintf(out, "<tr class=\"%s\">", line->tone ? line->tone : "");
        put_cells(out, rows, line, columns, line == &rows->header ? "th" : "td");
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

static void put_tree(FILE *out, const table *rows, int columns) {
    for (const row *line = &rows->header; line; line = line->next) {
        const int next_depth = line->next ? line->next->depth : 0;
        const bool folds = next_depth > line->depth;
        if (folds)
            fprintf(out, "<details%s><summary class=\"line\">",
                    next_depth < OPEN_DEPTH ? " open" : "");
        else
            fprintf(out, "<div class=\"line%s\">", line == &rows->header ? " head" : "");
        put_cells(out, rows, line, columns, "span");
        fputs(folds ? "</summary>\n" : "</div>\n", out);
        for (int depth = line->depth; depth > next_depth; depth--)
            fputs("</details>\n", out);
    }
}

void put_table(document *doc, const table *rows) {
    int columns = 0;
    while (columns < TABLE_COLUMNS && rows->header.cells[columns])
        columns++;
    if (doc->kind == DOCUMENT_TEXT)
        put_text(doc->out.file, rows, columns);
    else if (doc->kind == DOCUMENT_PAGE)
        (rows->is_tree ? put_tree : put_grid)(doc->out.file, rows, columns);
}
