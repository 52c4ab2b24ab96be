/* The inside of quantized and packed weights. */
#ifndef WICK_SRC_WEIGHTS_H
#define WICK_SRC_WEIGHTS_H

#include "planner.h"

enum {
    WICK_LAYOUT_WORDS = 24,
    WICK_ANY_INPUT = -1
};

/* What a format's `map` points to. A row has `length` elements, and `stored` with its padding. */
typedef struct wick_column_map {
    const wick_format *unmapped;
    const int32_t *columns; /* that each stored one holds, or -1 */
    const int32_t *places;  /* where each column is stored */
    void *on_gpu;           /* a copy of `columns`, or null */
    int64_t length, stored;
    int64_t in_order, unpadded; /* the first that is out of its place, and that is padding */
    wick_status (*check)(const char *who, const char *name, const wick_tensor *x);
} wick_column_map;

static inline const int32_t *wick_columns_on(const wick_column_map *map, wick_device device) {
    return device.type == WICK_CPU ? map->columns : map->on_gpu;
}

/* What a packed weight's `format` points to. It refers to nothing that wick_packed_release frees,
 * apart from `memory`, so that a plan can keep a copy. */
typedef struct wick_packing {
    wick_format format; /* a copy of a quantized weight's; all zeros but `is_packed` if dense */
    const wick_op *op;
    wick_context *context;
    wick_target target;   /* the context's */
    wick_tensor weight;   /* as it was given */
    bool is_arranged;     /* if not, as on a GPU, it is a mere copy, with strides */
    wick_dtype precision; /* if pack was given one, which then holds for its calls */
    void *memory;

    /* The packer sets these two. */
    size_t bytes;
    int64_t layout[WICK_LAYOUT_WORDS]; /* all that the arrangement depends on, beside the weight */
} wick_packing;

/* A planner's hook for wick_pack. The CPU's two functions get a request that may hold no operand
 * but the weight, and a plan that has its op, signature, parameters, context and target. */
typedef struct wick_packer {
    int operand; /* the weight; or WICK_ANY_INPUT, which a request then has second */

    /* Checks the weight and the parameters, and fills in `bytes` and `layout`, which start as 0. It
     * runs again for each call with the packed weight, which is refused if they then differ. So it
     * must be quick, and ignore the other operands, and their dtypes in the signature. A packer of
     * any input runs only once, and may clear `is_arranged` to have the weight copied as it is. */
    wick_status (*lay_out)(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing);

    /* Writes packing->memory, which starts on a cache line. */
    wick_status (*pack)(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing);

    /* On a GPU, in place of those: it may give the weight's copy other strides. It may be null. */
    wick_status (*reorder)(wick_context *context, const wick_packing *packing, wick_tensor *copy);
} wick_packer;

/* Where the request that a packer gets has the weight. */
static inline int wick_packed_operand(const wick_packer *packer) {
    return packer->operand == WICK_ANY_INPUT ? 1 : packer->operand;
}

/* Whether it is in blocks, packed or not. If so, x->format has the format's sizes and kernels. */
static inline bool wick_is_quantized(const wick_tensor *x) {
    return x && x->format && x->format->block > 0;
}

/* The elements in the blocks of one of a quantized tensor's rows. */
static inline int64_t wick_stored_length(const wick_tensor *x) {
    return x->format->map ? x->format->map->stored : x->shape[x->rank - 1];
}

/* Whether a request's op has a quantized operand, and is given one. It can be a planner's `takes`.
 */
static inline bool wick_has_quantized_operand(const wick_request *request) {
    const int operand = (int)request->op->quantized_operand;
    return operand >= 0 && wick_is_quantized(request->operands[operand]);
}

/* How a packer arranged it; or null, if its strides say where its elements or rows are. */
static inline const wick_packing *wick_packing_of(const wick_tensor *x) {
    const wick_packing *packing = x ? (const wick_packing *)x->format : NULL;
    return packing && x->format->is_packed && packing->is_arranged ? packing : NULL;
}

/* A valid tensor's memory as plain elements: bytes, if it is quantized or arranged. */
wick_tensor wick_storage_of(const wick_tensor *x);

/* Of a valid tensor, which may be quantized or packed. */
wick_extent wick_extent_of(const wick_tensor *x);

/* Like wick_check_tensor, for a tensor that may be quantized or packed. */
wick_status wick_check_weight(const char *who, const char *name, const wick_tensor *x);

/* Refuses a packed operand unless the planner's packer would have arranged it in the same way. */
wick_status wick_check_packing(const wick_request *request, const wick_plan *plan, int operand);

#endif
