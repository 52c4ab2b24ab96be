/* What the generator notes about ops for `wick check` and `wick bench`. Programs don't need it. */
#ifndef WICK_NOTES_H
#define WICK_NOTES_H

#include <math.h>

#include <wick/tensor.h>

/* An element of any dtype: floats in `f`, and integers and bools extended to 64 bits in `u`. */
typedef struct wick_exact {
    long double f;
    uint64_t u;
} wick_exact;

/* One element's evaluation by an op's plain definition, in long double. Outputs are not rounded. */
typedef struct wick_evaluation {
    const wick_exact *inputs, *params;
    wick_exact *outputs;
} wick_evaluation;

typedef void wick_reference(wick_evaluation *state);

/* A call to a built-in op. Its operands and parameters are slots of a recipe. */
typedef struct wick_step {
    const char *op;
    int16_t inputs[4], params[4], output;
} wick_step;

/* An op unfused. Slots are its inputs, its outputs, its scalars and then temporaries. */
typedef struct wick_recipe {
    int step_count, scalar_count, slot_count;
    const wick_step *steps;
    const wick_dtype *dtypes; /* of each slot */
    wick_reference *scalars;  /* works them out from the parameters */
} wick_recipe;

typedef struct wick_definition wick_definition;

/* A map has `evaluate`, and a driver has nothing. Any other op has `definition`, as has a map that
 * is a user's, or that has floats and declares no bound. */
typedef struct wick_signature_notes {
    wick_reference *evaluate;
    const wick_definition *definition;
    const wick_recipe *recipe; /* null unless the op is a user's, made of built-in ops alone */
} wick_signature_notes;

typedef struct wick_range {
    double lowest, highest; /* infinite where the op declares none */
} wick_range;

/* What a backward op's formula is checked by: its widest signature, beside its forward op. */
typedef struct wick_slopes {
    const wick_definition *definition; /* its roots are the op's outputs, then the forward op's */
    int signature, results;
    const uint8_t *operands; /* as in wick_gradient */
} wick_slopes;

/* A module has one of these for each op, in the same order. */
typedef struct wick_op_notes {
    const wick_range *ranges; /* of each input, and then of each parameter */
    const wick_signature_notes *signatures;
    const char *const *examples; /* then null: shapes and parameters, with $ for each dtype */
    const wick_slopes *slopes;   /* of a backward op */
} wick_op_notes;

/* An element of a quantized block is `scaled - bias`. A module has a decoder for each format, in
 * the same order. */
typedef struct wick_terms {
    long double scaled, bias;
    long double valid; /* `scaled`, at the nearest level that an encoder may write */
} wick_terms;

typedef wick_terms wick_decoder(const uint8_t *block, int i);

/* The layout of a float dtype. */
typedef struct wick_float_format {
    int exponent_bits, mantissa_bits;
    bool finite_only;
} wick_float_format;

/* The exponent of the last place of x, or of the subnormals if x is smaller. */
static inline int wick_last_place(long double x, wick_float_format format) {
    const int least = 2 - (1 << (format.exponent_bits - 1));
    return (x != 0 && ilogbl(x) > least ? ilogbl(x) : least) - format.mantissa_bits;
}

/* The nearest float of a format, as its bits. */
static inline uint64_t wick_float_encode(long double x, wick_float_format format) {
    const int width = format.exponent_bits + format.mantissa_bits;
    const uint64_t all = (UINT64_C(1) << width) - 1, sign = (uint64_t)(signbit(x) != 0) << width;
    const uint64_t top =
        format.finite_only ? all - 1 : all >> format.mantissa_bits << format.mantissa_bits;
    if (isnan(x))
        return all;
    if (fabsl(x) >= ldexpl(2, 1 << (format.exponent_bits - 1)))
        return sign | top;
    const int place = wick_last_place(x, format);
    const uint64_t code = ((uint64_t)(place - wick_last_place(0, format)) << format.mantissa_bits) +
                          (uint64_t)rintl(ldexpl(fabsl(x), -place));
    return sign | (code < top ? code : top);
}

static inline long double wick_float_decode(uint64_t bits, wick_float_format format) {
    const int width = format.exponent_bits + format.mantissa_bits;
    const uint64_t all = (UINT64_C(1) << width) - 1, one = UINT64_C(1) << format.mantissa_bits;
    const uint64_t code = bits & all, fraction = code & (one - 1);
    const int field = (int)(code >> format.mantissa_bits);
    long double size = ldexpl((long double)(field ? one + fraction : fraction),
                              wick_last_place(0, format) + (field ? field - 1 : 0));
    if (format.finite_only ? code == all : code > all - one)
        size = fraction ? NAN : INFINITY;
    return bits >> width & 1 ? -size : size;
}

static inline long double wick_float_round(long double x, wick_float_format format) {
    return wick_float_decode(wick_float_encode(x, format), format);
}

#endif
