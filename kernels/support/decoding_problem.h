/* Decoding quantized rows, as its planners describe it. The CUDA kernel takes this too. Every
 * stride is in bytes. */
#include <wick/rank.h>

enum {
    WICK_ROW_FROM, /* the operands */
    WICK_ROW_INDEX,
    WICK_ROW_TO,
    WICK_ROW_OPERANDS,

    WICK_DECODING_THREADS = 128,
    WICK_DECODED_SPAN = 1024 /* elements that a warp decodes */
};

struct wick_decoding {
    /* The output's axes, apart from its last. */
    int64_t rows, rank, shape[WICK_MAX_RANK - 1], strides[WICK_ROW_OPERANDS][WICK_MAX_RANK - 1];
    int64_t blocks, step;  /* in a row; between the output's elements */
    int64_t size, is_bf16; /* of those */

    /* The column that each decoded element goes to, or -1. The first `in_order` are in their own
     * places, and with no column map that is all of them. */
    const int32_t *columns;
    int64_t in_order;

    /* An index picks one of `choices` places along an axis. */
    int64_t index_bytes; /* 0 if there is none */
    int64_t is_index_signed, axis, choices, choice_stride;
};
