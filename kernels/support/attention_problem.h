/* An attention call as its planner describes it, to the CPU's driver and to the CUDA kernels alike.
 *
 * The query heads that share a key head are taken together, as one list of rows: query by query,
 * and within a query head by head. A key head of one batch entry, with its rows, is a unit. */

enum {
    WICK_ATTENTION_Q,
    WICK_ATTENTION_K,
    WICK_ATTENTION_V,
    WICK_ATTENTION_MASK,
    WICK_ATTENTION_OUT,
    WICK_ATTENTION_OPERANDS,
    WICK_ATTENTION_UNIT_AXES = 6 /* the batch's, and then the key heads */
};

/* In bytes. */
struct wick_attention_strides {
    int64_t unit[WICK_ATTENTION_UNIT_AXES];
    int64_t head;         /* between query heads of one unit */
    int64_t line, column; /* of the last two axes */
};

/* Keys may be split into runs. Each row then has, for each run, its peak score in `peaks`, and in
 * `partials` its weighted values followed by the sum of its weights. These are merged at the end.
 */
struct wick_attention_problem {
    int64_t units, unit_rank, unit_shape[WICK_ATTENTION_UNIT_AXES];
    int64_t group, rows, keys, dim, value_dim;
    int64_t first_reach; /* query i may see the keys below this plus i */
    int64_t has_flags;   /* the mask is of bool */
    int64_t runs, run_keys;
    int64_t peaks, partials; /* offsets into the workspace */
    double scale, softcap;   /* with a softcap, the scale has been divided by it */
    struct wick_attention_strides strides[WICK_ATTENTION_OPERANDS];
};
