/* What a user could change: failed calls, slow paths and chains that would fuse. */
#include "report.h"

enum {
    MOST_OF_A_KIND = 8
};

/* Null if there is nothing to say of it. */
typedef const char *wording(const tally *found);

static const char *word_failure(const tally *found) {
    return lasting_text("Failed: %s", found->name);
}

static const char *word_slow_path(const tally *found) {
    return lasting_text("Slow path in %s", found->name);
}

static const char *word_chain(const tally *found) {
    const chain *c = (const chain *)found;
    if (c->length < 2 || found->count < 1)
        return NULL;
    return lasting_text(c->is_epilogue ? "An epilogue would fuse %s" : "One template would fuse %s",
                        found->name);
}

static void add_findings(table *to, const profile *of, const tallies *list, wording *word) {
    int count = 0;
    for (tally **each = by_cost(list); *each; each++) {
        const char *text = word(*each);
        const double share = (*each)->seconds / of->calls.seconds;
        if (text && count++ < MOST_OF_A_KIND)
            add_row(to, (row){.cells = {as_share(share), as_time((*each)->seconds),
                                        as_count((*each)->count), text},
                              .share = share});
    }
    if (count > MOST_OF_A_KIND)
        add_row(to,
                (row){.cells[3] = lasting_text("and %d more like that", count - MOST_OF_A_KIND)});
}

void put_findings(document *doc, const profile *of) {
    table found = {.header.cells = {"Share", "Time", "Count", "Finding"}, .figures = 3};
    add_findings(&found, of, &of->failures, word_failure);
    add_findings(&found, of, &of->slow_paths, word_slow_path);
    add_findings(&found, of, &of->flow->chains, word_chain);
    put_heading(doc, "Findings");
    if (of->facts.dropped > 0)
        put_paragraph(doc, "%s events were dropped, and are in no figure here.",
                      as_count(of->facts.dropped));
    if (!of->facts.is_complete)
        put_paragraph(doc, "The trace ends early: its program was killed, or is still running.");
    if (found.last)
        put_table(doc, &found);
    else
        put_paragraph(doc, "No call failed or took a slow path, and no chain would fuse.");
}
