/* Checking a quantized format: each op that takes it, against its declaration read bit by bit. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "common/blocks.h"

enum {
    ROWS = 43, /* of the weight: no multiple of a panel */
    LEAST_LENGTH = 700,
    PEAK_SPACING = 16 /* no block of activations is shorter */
};

static const long double epsilon = 0x1p-23L;

/* The encoder's search is bounded, and f32 blurs a block whose terms are far apart in size. So it
 * may change this share of the blocks, and by this share of their largest term. */
static const double most_inexact = 0.25, most_lost = 1.0 / 32;

/* A weight of random blocks, and what it decodes to. */
typedef struct weight {
    wick_format_info info;
    wick_decoder *decode;
    operand blocks;
    int64_t length;
    long double *values, *sizes; /* of each element; a size is that of its two terms together */
    uint64_t state;
} weight;

/* What went worst in one op. */
typedef struct outcome {
    double share;
    char *evidence;
    bool has_run;
} outcome;

static void decode_all(weight *w, bool as_valid) {
    for (int64_t n = 0; n < ROWS * w->length; n++) {
        const uint8_t *block =
            (uint8_t *)w->blocks.view.data + n / w->info.block * w->info.block_bytes;
        const wick_terms terms = w->decode(block, (int)(n % w->info.block));
        w->values[n] = (as_valid ? terms.valid : terms.scaled) - terms.bias;
        w->sizes[n] = fabsl(terms.scaled) + fabsl(terms.bias);
    }
}

static void measure_by_declaration(const void *how, const uint8_t *block, float *sizes) {
    const weight *w = how;
    for (int i = 0; i < w->info.block; i++) {
        const wick_terms terms = w->decode(block, i);
        sizes[i] = (float)(fabsl(terms.scaled) + fabsl(terms.bias));
    }
}

static operand new_matrix(int64_t rows, int64_t columns) {
    return new_operand(wick_view(NULL, WICK_F32, 2, (int64_t[]){rows, columns}));
}

/* Runs an op, unless this build or this device lacks it, and returns whether it gave a result. */
static bool run(const runner *where, const char *name, const operand *operands, size_t inputs,
                bool packs, outcome *result) {
    const wick_op *op;
    const wick_param axis = {"axis", wick_int(0)};
    const wick_args args = {
        sizeof args, NULL, inputs, NULL, 1, &axis, !strcmp(name, "index_select")};
    wick_status status = wick_find(name, &op);
    status = status == WICK_OK ? run_operands(where, op, &args, operands, packs) : status;
    if (status != WICK_OK && status != WICK_ERROR_UNSUPPORTED) {
        free(result->evidence);
        *result = (outcome){
            INFINITY, text_of("on %s, %s", wick_target_name(where->target), wick_error_message()),
            true};
    }
    result->has_run |= status == WICK_OK;
    return status == WICK_OK;
}

static void compare(const runner *where, const operand *out, int64_t n, long double wanted,
                    long double allowed, outcome *result) {
    const wick_exact got = load_element(WICK_F32, element_at(&out->view, (size_t)n));
    const wick_signature_info unbounded = {.ulp = -1};
    const double share =
        measure_error(&unbounded, WICK_F32, got, (wick_exact){.f = wanted}, allowed, false).share;
    if (share <= result->share)
        return;
    const int columns = (int)out->view.shape[1];
    result->share = share;
    free(result->evidence);
    result->evidence =
        text_of("%s gives out[%d, %d]=%.9Lg for %.9Lg, of %d rows", wick_target_name(where->target),
                (int)n / columns, (int)n % columns, got.f, wanted, (int)out->view.shape[0]);
}

static void try_dequantize(weight *w, const runner *where, outcome *result) {
    const operand operands[] = {w->blocks, new_matrix(ROWS, w->length)};
    if (run(where, "dequantize", operands, 1, false, result))
        for (int64_t n = 0; n < ROWS * w->length; n++)
            compare(where, &operands[1], n, w->values[n], 2 * epsilon * w->sizes[n], result);
    free(operands[1].memory);
}

static void try_index_select(weight *w, const runner *where, outcome *result) {
    static const int64_t rows[] = {ROWS - 1, 0, 7, 7, 20}, count = COUNT_OF(rows);
    const operand operands[] = {w->blocks, new_operand(wick_vector(NULL, WICK_I64, count)),
                                new_matrix(count, w->length)};
    memcpy(operands[1].view.data, rows, sizeof rows);
    const bool has_run = run(where, "index_select", operands, 2, false, result);
    for (int64_t n = 0; has_run && n < count * w->length; n++) {
        const int64_t from = rows[n / w->length] * w->length + n % w->length;
        compare(where, &operands[2], n, w->values[from], 2 * epsilon * w->sizes[from], result);
    }
    free(operands[1].memory);
    free(operands[2].memory);
}

/* The activations are whole, and reach 127 in every block, so rounding them to bytes is exact. */
static void try_product(weight *w, const runner *where, int64_t count, bool packs,
                        outcome *result) {
    const operand operands[] = {new_matrix(count, w->length), w->blocks, new_matrix(count, ROWS)};
    float *x = operands[0].view.data;
    for (int64_t n = 0; n < count * w->length; n++) {
        const int value = (int)(next_random(&w->state) % 255) - 127;
        x[n] = (float)(n % PEAK_SPACING != n / PEAK_SPACING % PEAK_SPACING ? value
                       : value < 0                                         ? -127
                                                                           : 127);
    }
    const bool has_run = run(where, "linear", operands, 2, packs, result);
    for (int64_t n = 0; has_run && n < count * ROWS; n++) {
        long double sum = 0, size = 0;
        for (int64_t k = 0; k < w->length; k++) {
            sum += x[n / ROWS * w->length + k] * w->values[n % ROWS * w->length + k];
            size += fabsf(x[n / ROWS * w->length + k]) * w->sizes[n % ROWS * w->length + k];
        }
        compare(where, &operands[2], n, sum, (long double)w->length * epsilon * size, result);
    }
    free(operands[0].memory);
    free(operands[2].memory);
}

static void try_linear(weight *w, const runner *where, outcome *result) {
    static const int64_t counts[] = {1, 2, 5, 19};
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++)
        try_product(w, where, counts[i / 2], i % 2, result);
}

/* How far a block of `encoded` is from the weight's values at worst, over its largest term. */
static long double block_error(const weight *w, const uint8_t *encoded, size_t block) {
    const size_t length = (size_t)w->info.block;
    long double worst = 0, size = 0;
    for (size_t i = 0, n = block * length; i < length; i++, n++) {
        const wick_terms terms = w->decode(encoded + block * (size_t)w->info.block_bytes, (int)i);
        const long double off = fabsl(terms.scaled - terms.bias - w->values[n]);
        worst = isnan(off) ? INFINITY : fmaxl(worst, off);
        size = fmaxl(size, w->sizes[n]);
    }
    return worst == 0 ? 0 : worst / size;
}

/* Encodes the values of the random blocks, which must come back. */
static void try_quantize(weight *w, const runner *where, outcome *result) {
    const operand operands[] = {new_matrix(ROWS, w->length), new_operand(w->blocks.view)};
    const size_t count = (size_t)(ROWS * w->length), blocks = count / (size_t)w->info.block;
    for (size_t n = 0; n < count; n++)
        ((float *)operands[0].view.data)[n] = (float)w->values[n];
    if (run(where, "quantize", operands, 1, false, result)) {
        long double worst = 0;
        size_t inexact = 0;
        for (size_t block = 0; block < blocks; block++) {
            const long double lost = block_error(w, operands[1].view.data, block);
            worst = fmaxl(worst, lost);
            inexact += lost > 16 * epsilon;
        }
        const double share =
            fmax((double)worst / most_lost, (double)inexact / (double)blocks / most_inexact);
        if (share > result->share) {
            free(result->evidence);
            result->evidence =
                text_of("%s changes %zu of %zu blocks, by up to %.3Lg of their largest term",
                        wick_target_name(where->target), inexact, blocks, worst);
            result->share = share;
        }
    }
    free(operands[0].memory);
    free(operands[1].memory);
}

static void check_op(checker *c, weight *w, const char *name,
                     void (*try_on)(weight *, const runner *, outcome *)) {
    outcome result = {0};
    for (int i = 0; i < c->runner_count; i++)
        try_on(w, &c->runners[i], &result);
    const bool has_passed = result.share <= 1;
    if (!result.has_run) {
        printf("  %s is skipped, as this build or target lacks it\n", name);
    } else if (count_result(c, has_passed)) {
        print_heading(has_passed, name);
        if (result.share == 0)
            printf("no error\n");
        else if (has_passed)
            printf("worst error: %.3g of the bound\n", result.share);
        else
            printf("a wrong result\n      %s\n", result.evidence);
    }
    free(result.evidence);
}

void check_format(checker *c, const wick_format *format) {
    weight w = {describe_format(format), decoder_of(&c->opened, format), .state = c->seed};
    printf("%s (%s): a format\n", w.info.name, w.info.source);
    w.length = ((LEAST_LENGTH / w.info.block + 1) | 1) * w.info.block;
    wick_tensor view = wick_view(NULL, WICK_F32, 2, (int64_t[]){ROWS, w.length});
    view.format = format;
    view.strides[0] = w.length / w.info.block * w.info.block_bytes;
    w.blocks = new_operand(view);
    w.values = allocate((size_t)(ROWS * w.length), sizeof *w.values);
    w.sizes = allocate((size_t)(ROWS * w.length), sizeof *w.sizes);
    draw_blocks(format, w.blocks.view.data, (size_t)(ROWS * view.strides[0]),
                measure_by_declaration, &w, &w.state);
    decode_all(&w, false);
    check_op(c, &w, "dequantize", try_dequantize);
    check_op(c, &w, "index_select", try_index_select);
    check_op(c, &w, "linear", try_linear);
    decode_all(&w, true);
    if (w.info.has_encoder)
        check_op(c, &w, "quantize", try_quantize);
    else
        printf("  quantize is skipped, as %s has no encoder\n", w.info.name);
    free(w.blocks.memory);
    free(w.values);
    free(w.sizes);
}
