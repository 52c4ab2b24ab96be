/* wick_fuzz_calls CALLS [SEED [OP]]. Each op keeps some calls that were valid, and most new ones
 * are changes to those. An op's calls depend only on the seed, so naming it repeats a failure. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

enum {
    KEPT = 16,
    DEEP_WEIGHT = 6, /* an op that is no map has more paths, and gets this many times the calls */
    LONGEST_SEARCH = 50000
};

static uint64_t state;
phrase_text current;

uint64_t random_bits(void) {
    return next_random(&state);
}

unsigned below(size_t limit) {
    return (unsigned)(random_bits() % limit);
}

/* A sanitizer calls this after its report. */
void __sanitizer_report_error_summary(const char *summary);
void __sanitizer_report_error_summary(const char *summary) {
    fprintf(stderr, "%s\n  in: %s\n", summary, current.text);
}

void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fprintf(stderr, "\n  in: %s\n", current.text);
    _Exit(EXIT_FAILURE);
}

wick_op_info info_of(const wick_op *op) {
    wick_op_info info = {.size = sizeof info};
    wick_op_describe(op, &info);
    return info;
}

bool is_map(const wick_op *op) {
    return strcmp(info_of(op).kind, "map") == 0 && !info_of(op).forward;
}

static size_t weight_of(const wick_op *op) {
    return strcmp(info_of(op).kind, "map") == 0 ? 1 : DEEP_WEIGHT;
}

/* Goes on until that many calls have run, and gives up on an op that never takes one. */
static void fuzz_op(const wick_op *op, size_t calls, totals *counted) {
    static sketch kept[KEPT];
    size_t found = 0;
    for (size_t tries = 0, goal = counted->right + calls; counted->right < goal; tries++) {
        const bool is_new = found == 0 || below(16) == 0;
        sketch s = is_new ? new_sketch(op) : kept[below(found < KEPT ? found : KEPT)];
        for (unsigned changes = !is_new + below(3); changes > 0; changes--)
            change_sketch(&s);
        current = spell_sketch(&s);
        if (try_call(current, counted))
            kept[found < KEPT ? found : below(KEPT)] = s, found++;
        if (found == 0 && tries > LONGEST_SEARCH)
            fail("no call of %s was valid", info_of(op).name);
    }
}

int main(int argc, char **argv) {
    const wick_op *op;
    const double calls = argc > 1 ? strtod(argv[1], NULL) : 0;
    const uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    if (!(calls >= 1) || (argc > 3 && wick_find(argv[3], &op) != WICK_OK)) {
        fputs("usage: wick_fuzz_calls CALLS [SEED [OP]]\n", stderr);
        return 2;
    }
    double weights = 0;
    totals counted = {0};
    for (int i = 0; (op = wick_module_op(wick_builtins(), i)); i++)
        weights += (double)weight_of(op);
    open_contexts();
    for (int i = 0; (op = wick_module_op(wick_builtins(), i)); i++) {
        state = seed << 32 | (uint64_t)i;
        if (argc < 4 || strcmp(argv[3], info_of(op).name) == 0)
            fuzz_op(op, (size_t)ceil(calls * (double)weight_of(op) / weights), &counted);
    }
    close_contexts();
    printf("%zu calls were right, and %zu refused, of which %zu had a bad struct; %zu were too "
           "large to run. "
           "%zu allocations were failed.\n",
           counted.right, counted.refused + counted.spoilt, counted.spoilt, counted.too_large,
           counted.failed_allocations);
    return EXIT_SUCCESS;
}
