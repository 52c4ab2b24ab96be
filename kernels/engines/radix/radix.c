/* The radix sort's schedule and launches. */
#include "radix.h"

#include "inverse.h"

enum {
    BLOCKS_PER_MULTIPROCESSOR = 8,
    SHORT_ROW = 2 * WICK_RADIX_TILE, /* for which more launches cost more than more blocks save */
    LONGEST_SPAN = 1 << 30           /* a part's counts have 32 bits */
};

static ptrdiff_t rows_of(const wick_radix *radix) {
    return wick_pieces(radix->items, radix->length);
}

static ptrdiff_t parts_of(const wick_radix *radix) {
    return wick_pieces(radix->length, radix->span);
}

ptrdiff_t wick_parts_to_fill(const wick_plan *plan, ptrdiff_t rows) {
    const ptrdiff_t blocks =
        (ptrdiff_t)wick_gpu_of(plan)->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    return wick_greater(blocks / wick_greater(rows, 1), 1);
}

void wick_plan_radix(wick_plan *plan, wick_radix *radix) {
    const ptrdiff_t parts =
        radix->length <= SHORT_ROW ? 1 : wick_parts_to_fill(plan, rows_of(radix));
    radix->span = wick_round_up(wick_lesser(wick_pieces(radix->length, parts), LONGEST_SPAN),
                                WICK_RADIX_TILE);
    radix->passes = (int)wick_pieces(radix->key_bits, WICK_DIGIT_BITS);
    const size_t size = wick_item_bytes(radix->kind, radix->key_bits);
    if (!radix->has_ends || radix->passes > 2)
        radix->buffers[0] = wick_reserve(plan, (size_t)radix->items, size);
    if (radix->passes > radix->has_ends)
        radix->buffers[1] = wick_reserve(plan, (size_t)radix->items, size);
    if (parts_of(radix) > 1)
        radix->counts = wick_reserve(plan, (size_t)(rows_of(radix) * (parts_of(radix) + 1)),
                                     WICK_DIGITS * sizeof(uint64_t));
}

wick_status wick_run_radix(const wick_plan *plan, const wick_run *run, const wick_radix *radix,
                           const wick_cuda_code *code, void *job) {
    static const char *const counting[] = {"count", "count32", "count64"};
    static const char *const placing[] = {"place", "place32", "place64"};
    const uintptr_t workspace = (uintptr_t)run->workspace;
    const uint64_t parts = (uint64_t)parts_of(radix);
    wick_radix_problem sort = {.buffers = {(char *)(workspace + radix->buffers[0]),
                                           (char *)(workspace + radix->buffers[1])},
                               .counts = (uint64_t *)(workspace + radix->counts),
                               .items = (uint64_t)radix->items,
                               .rows = (uint64_t)rows_of(radix),
                               .length = (uint64_t)radix->length,
                               .span = (uint64_t)radix->span,
                               .parts = wick_divisor_of(parts),
                               .passes = (uint32_t)radix->passes};
    wick_launch place = {.code = code,
                         .variant = placing[radix->kind],
                         .blocks = sort.rows * parts,
                         .threads = WICK_DIGITS,
                         .arguments = (void *[]){&sort, job}},
                count = place, scan = place;
    count.variant = counting[radix->kind];
    scan.variant = "scan";
    scan.blocks = sort.rows * WICK_DIGITS;
    for (; sort.first_pass < sort.passes; sort.first_pass = sort.end_pass) {
        sort.end_pass = parts == 1 ? sort.passes : sort.first_pass + 1;
        if (parts > 1)
            WICK_TRY(wick_cuda_launch(plan, run, &count));
        if (parts > WICK_FEW_PARTS)
            WICK_TRY(wick_cuda_launch(plan, run, &scan));
        WICK_TRY(wick_cuda_launch(plan, run, &place));
    }
    return WICK_OK;
}

void wick_explain_radix(const wick_radix *radix, wick_text *text) {
    wick_append(text, "a radix sort of %d bits, in %d pass%s of %td block%s\n", radix->key_bits,
                radix->passes, radix->passes == 1 ? "" : "es", rows_of(radix) * parts_of(radix),
                rows_of(radix) * parts_of(radix) == 1 ? "" : "s");
}
