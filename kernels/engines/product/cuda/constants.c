/* What a product's kernel is compiled for: its tiling, its epilogue, and the fields of its launch
 * that no other length would change. kernels/support/cuda/product/kernel.h takes them. */
#include <inttypes.h>
#include <string.h>

#include "piece.h"

enum {
    DIVISOR_FIELDS = 4,
    MOST_FIELDS =
        8 + 2 * WICK_LAUNCH_OPERANDS + WICK_LAUNCH_LOOPS * (DIVISOR_FIELDS + WICK_LAUNCH_OPERANDS)
};

/* Each %d in its name takes an index. */
typedef struct field {
    const char *name;
    int indices[2];
    int64_t value;
} field;

typedef struct constants {
    uint64_t epilogue_hash, step_hash;
    wick_tiling tiling;
    int count;
    field fields[MOST_FIELDS];
    const wick_cuda_code *epilogue; /* no part of the key, as its module may be loaded again */
    const char *step;               /* nor is this */
} constants;

static void know(constants *c, const char *name, int first, int second, uint64_t value) {
    c->fields[c->count++] = (field){name, {first, second}, (int64_t)value};
}

/* Whether w is a weight, whose sizes stay the same from call to call. Those of matmul's second
 * factor, or of one in a batch, are as likely to be a length. */
static bool has_weight(const wick_plan *plan) {
    const wick_product *product = wick_product_of(plan);
    return wick_planner_of(&plan->op->planner)->packer &&
           product->operands[WICK_W] == WICK_WEIGHT_OPERAND &&
           (wick_product_batches(product) == 1 ||
            wick_product_depth(product) > product->channels.extent);
}

static void know_weight_range(constants *c, const wick_product_launch *launch, int range) {
    know(c, "extents[%d]", range, 0, launch->extents[range]);
    for (int i = launch->first_loops[range]; i + 1 < launch->first_loops[range + 1]; i++) {
        const wick_divisor *by = &launch->loops[i].by;
        know(c, "loops[%d].by.extent", i, 0, by->extent);
        know(c, "loops[%d].by.multiplier", i, 0, by->multiplier);
        know(c, "loops[%d].by.short_multiplier", i, 0, by->short_multiplier);
        know(c, "loops[%d].by.shift", i, 0, by->shift);
    }
}

static void know_launch(constants *c, const wick_piece *piece) {
    const wick_product_launch *launch = &piece->launch;
    const int weight = has_weight(piece->plan) ? piece->weight : -1;
    know(c, "along_lines", 0, 0, launch->along_lines);
    if (!wick_product_of(piece->plan)->picked_rows)
        know(c, "picks", 0, 0, 0);
    know(c, "wide", 0, 0, launch->wide);
    know(c, "given.encoding", 0, 0, launch->given.encoding);
    for (int operand = 0; operand < piece->operands; operand++) {
        const wick_element element = launch->elements[operand];
        if (operand > WICK_W && operand != WICK_POSITION) {
            know(c, "elements[%d].encoding", operand, 0, element.encoding);
            know(c, "elements[%d].size", operand, 0, element.size);
        }
        const bool is_used = operand == WICK_POSITION ? launch->guards : element.size;
        for (int i = 0; is_used && i < launch->first_loops[WICK_RANGES]; i++) {
            const int64_t stride = launch->loops[i].strides[operand];
            if (operand == weight || stride == 0 || stride == element.size)
                know(c, "loops[%d].strides[%d]", i, operand, (uint64_t)stride);
        }
    }
    if (weight >= 0) {
        know_weight_range(c, launch, WICK_ROWS + weight);
        know_weight_range(c, launch, WICK_DEPTH);
    }
}

static void write_tiling(const wick_tiling *t, wick_text *text) {
    wick_append(text, "#define WICK_LAUNCH_LOOPS %d\n#define WICK_TILING { \\\n",
                (int)wick_greater(t->first_loops[WICK_RANGES], 1));
    wick_append(text, "    /* tile */ {%d, %d, %d}, /* part */ {%d, %d, %d}, /* stages */ %d, \\\n",
                t->tile.rows, t->tile.columns, t->tile.depth, t->part.rows, t->part.columns,
                t->part.depth, t->stages);
    wick_append(text, "    /* unit_bytes */ %d, /* sum_bytes */ %d, { \\\n", t->unit_bytes,
                t->sum_bytes);
    for (const wick_factor_tiling *f = t->factors; f < t->factors + 2; f++)
        wick_append(text,
                    "        {/* element */ {%d, %d}, /* is_turned */ %d, /* width */ %d, "
                    "/* is_padded */ %d}, \\\n",
                    f->element.encoding, f->element.size, f->is_turned, f->width, f->is_padded);
    wick_append(
        text,
        "    }, /* out_along_rows */ %d, /* out_width */ %d, /* run_terms */ %d, \\\n"
        "    /* is_large */ %d, /* is_general */ 0, /* in_groups */ %d, /* first_loops */ {",
        t->out_along_rows, t->out_width, t->run_terms, t->is_large, t->in_groups);
    for (int i = 0; i <= WICK_RANGES; i++)
        wick_append(text, i < WICK_RANGES ? "%d, " : "%d}}\n", t->first_loops[i]);
}

static void write_constants(const void *data, wick_text *text) {
    const constants *c = data;
    if (c->epilogue)
        wick_append(text, "namespace wick_hook {\n%s}\n#define WICK_EPILOGUE wick_hook::%s\n",
                    c->epilogue->source, c->epilogue->name);
    if (c->step)
        wick_append(text,
                    "namespace wick_pairwise {\n%s}\n#define WICK_FOLD_STEP wick_pairwise::step\n",
                    c->step);
    if (c->count == 0)
        return;
    write_tiling(&c->tiling, text);
    wick_append(text,
                "/* Operands: x, w, out, bias, position, and the epilogue's. Ranges: batch, rows, "
                "columns, depth. */\n#define WICK_KNOWN");
    for (const field *f = c->fields; f < c->fields + c->count; f++) {
        wick_append(text, " \\\n    launch.");
        wick_append(text, f->name, f->indices[0], f->indices[1]);
        wick_append(text, " = %" PRId64 ";", f->value);
    }
    wick_append(text, "\n");
}

wick_status wick_launch_piece(const wick_piece *piece, const wick_run *run,
                              const wick_cuda_code *code, uint64_t blocks) {
    const wick_planned_epilogue *epilogue = &wick_product_of(piece->plan)->epilogue;
    const wick_planned_step *step = &wick_product_of(piece->plan)->step;
    constants c;
    memset(&c, 0, offsetof(constants, fields));
    c.epilogue = epilogue->op ? epilogue->signature->cuda : NULL;
    c.epilogue_hash = c.epilogue ? c.epilogue->hash : 0;
    c.step = step->leaves ? step->cuda[piece->weight == WICK_X] : NULL;
    c.step_hash = c.step ? wick_hash(0, c.step, strlen(c.step)) : 0;
    if (!piece->tiling.is_general) {
        c.tiling = piece->tiling;
        know_launch(&c, piece);
    }
    const size_t bytes = offsetof(constants, fields) + (size_t)c.count * sizeof(field);
    const bool is_merging = piece->launch.is_merging;
    return wick_cuda_launch(
        piece->plan, run,
        &(wick_launch){.code = code,
                       .variant = piece->variant,
                       .constants = {&c, bytes, write_constants},
                       .numbers = piece->plan->by_value >> piece->plan->op->input_count,
                       .blocks = blocks,
                       .is_whole_grid = true,
                       .threads = (unsigned)wick_threads_of(piece->tiling),
                       .shared_bytes = is_merging ? 0 : (unsigned)wick_shared_bytes(piece->tiling),
                       .arguments = (void *[]){(void *)&piece->launch}});
}
