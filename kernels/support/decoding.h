/* Which quantized rows to decode, and where to. CUDA kernels take this too, so it includes nothing.
 */

enum {
    WICK_DECODED_FROM, /* what a decoding's strides are of */
    WICK_DECODED_INDEX,
    WICK_DECODED_TO,
    WICK_DECODED_AXES = 7
};

/* The axes are the output's, apart from its last. All strides are in bytes. */
struct wick_decoding {
    int64_t rank, shape[WICK_DECODED_AXES], strides[3][WICK_DECODED_AXES];
    int64_t rows, blocks; /* and each row has so many blocks */
    int64_t step;         /* between the output's elements */

    /* An index picks one of `choices` rows, which are `choice_stride` apart. */
    int64_t index_bytes; /* 0 if there is none */
    int64_t is_index_signed, choices, choice_stride;
};
