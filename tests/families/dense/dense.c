/* Random products, and the plain loops that they are compared with. */
#include "dense.h"

FAMILY_OPS("matmul", "linear", "indexed_linear");

static bool is_byte(wick_dtype dtype) {
    return dtype == WICK_U8 || dtype == WICK_I8;
}

static mix floats_beside(wick_dtype a) {
    const wick_dtype b = a == WICK_F32 ? (wick_dtype)PICK(a, a, WICK_F16, WICK_BF16) : a;
    const wick_dtype out = (wick_dtype)PICK(a, a == WICK_F64 ? a : WICK_F32);
    return (mix){a, b, (wick_dtype)PICK(out, b), out};
}

static mix integers_beside(wick_dtype a) {
    if (!is_byte(a) || between(0, 3) == 0)
        return (mix){a, a, a, a};
    return (mix){
        a, (wick_dtype)PICK(WICK_U8, WICK_I8), WICK_I32,
        (wick_dtype)PICK(WICK_I32, WICK_I32, WICK_F32, WICK_F16, WICK_BF16, WICK_U8, WICK_I8)};
}

bool is_built(const char *op, mix t) {
    const wick_op *found;
    check_ok(wick_find(op, &found));
    const wick_dtype dtypes[] = {t.a, t.b, strcmp(op, "linear") == 0 ? t.bias : t.out, t.out};
    return wick_supports(found, WICK_CPU, dtypes);
}

mix random_mix(const char *op) {
    const wick_dtype a = random_dtype(op, between(0, 2) ? FLOATS : NUMBERS);
    for (;;) {
        const mix t = is_float(a) ? floats_beside(a) : integers_beside(a);
        if (is_built(op, t))
            return t;
    }
}

extents random_extents(void) {
    switch (between(0, 7)) {
    case 0: return (extents){between(0, 7), between(0, 9), between(0, 20)};
    case 1: return (extents){between(1, 14), between(1, 150), between(1, 140)};
    case 2: return (extents){between(1, 3), between(30, 140), between(60, 300)};
    case 3: return (extents){between(1, 90), between(1, 70), between(1, 5)};
    case 4: return (extents){between(13, 20), between(41, 60), between(41, 70)};
    case 5: return (extents){between(1, 20), between(1000, 2200), between(1, 3)};
    default: return (extents){between(1, 40), between(1, 40), between(1, 80)};
    }
}

static wick_tensor matrix(wick_dtype dtype, shape sizes) {
    arrangement how = row_major();
    if (sizes.rank > 0)
        how.gaps[sizes.rank - 1] = PICK(0, 0, 3);
    if (sizes.rank > 1 && between(0, 1)) {
        how.order[sizes.rank - 2] = sizes.rank - 1;
        how.order[sizes.rank - 1] = sizes.rank - 2;
    }
    return arranged_tensor(dtype, sizes, how);
}

wick_tensor random_matrix(wick_dtype dtype, shape sizes) {
    if (between(0, 2) == 0)
        return random_input(dtype, sizes);
    const wick_tensor x = matrix(dtype, sizes);
    if (is_float(dtype))
        fill_uniform(x, -1, 1);
    else
        fill_any(x);
    return x;
}

wick_tensor random_output(wick_dtype dtype, shape sizes) {
    return between(0, 2) == 0 ? strided_tensor(dtype, sizes) : matrix(dtype, sizes);
}

wick_tensor filled(wick_dtype dtype, shape sizes, long double value) {
    const wick_tensor x = dense_tensor(dtype, sizes);
    fill_uniform(x, value, value);
    return x;
}

void check_all(wick_tensor x, long double value) {
    for (int64_t i = 0; i < count_of(x); i++)
        check_exact(x, i, value);
}

wick_tensor transposed(wick_tensor x) {
    check_ok(wick_transpose(&x, -1, -2, &x));
    return x;
}

/* Integers as 64 bits, so that their products wrap as narrower ones would. */
static uint64_t *integers_of(wick_tensor x) {
    uint64_t *integers = scratch((size_t)count_of(x), sizeof *integers);
    for (int64_t i = 0; !is_float(x.dtype) && i < count_of(x); i++)
        integers[i] = value_at(x, i) < 0 ? (uint64_t)(int64_t)value_at(x, i) : bits_at(x, i);
    return integers;
}

/* Gives x the batch axes that it has together with `other`. */
static wick_tensor with_batch(wick_tensor x, wick_tensor other) {
    shape sizes = {x.rank > other.rank ? x.rank : other.rank, {0}};
    for (int back = 1; back <= sizes.rank; back++) {
        const int64_t own = back <= x.rank ? x.shape[x.rank - back] : 1;
        const bool takes_other = back > 2 && own == 1 && back <= other.rank;
        sizes.sizes[sizes.rank - back] = takes_other ? other.shape[other.rank - back] : own;
    }
    check_ok(wick_broadcast(&x, sizes.rank, sizes.sizes, &x));
    return x;
}

truth multiply(wick_tensor a, wick_tensor b, wick_tensor bias) {
    a = with_batch(a, b);
    b = transposed(with_batch(b, a));
    const int64_t rows = a.shape[a.rank - 2], depth = a.shape[a.rank - 1];
    const int64_t columns = b.shape[b.rank - 2];
    int64_t count = rows * columns;
    for (int axis = 0; axis < a.rank - 2; axis++)
        count *= a.shape[axis];
    bias = bias.dtype ? bias : (wick_tensor){.dtype = a.dtype, .rank = 1};
    const long double *x = values_of(a), *y = values_of(b), *z = values_of(bias);
    const uint64_t *i = integers_of(a), *j = integers_of(b), *k = integers_of(bias);
    const truth t = {scratch((size_t)count, sizeof *t.values),
                     scratch((size_t)count, sizeof *t.bounds),
                     scratch((size_t)count, sizeof *t.sizes), scratch((size_t)count, 8)};
    const long double unit = a.dtype == WICK_F64 ? 0x1p-53L : 0x1p-24L;
    const long double roundings = fminl(depth, 2048) + depth / 8.0L + 2;
    for (int64_t n = 0; n < count; n++) {
        const int64_t row = n / columns * depth;
        const int64_t column = (n / columns / rows * columns + n % columns) * depth;
        long double sum = count_of(bias) > 0 ? z[n % columns] : 0, size = fabsl(sum);
        t.bits[n] = count_of(bias) > 0 ? k[n % columns] : 0;
        for (int64_t d = 0; d < depth && !is_float(a.dtype); d++)
            t.bits[n] += i[row + d] * j[column + d];
        for (int64_t d = 0; d < depth && is_float(a.dtype); d++) {
            sum += x[row + d] * y[column + d];
            size += fabsl(x[row + d] * y[column + d]);
        }
        t.values[n] = is_byte(a.dtype) ? (int32_t)t.bits[n] : sum;
        t.sizes[n] = size;
        t.bounds[n] = is_byte(a.dtype) ? unit * fabsl(t.values[n]) : roundings * unit * size;
    }
    return t;
}

void check_product(wick_tensor out, truth expected) {
    const uint64_t mask = UINT64_MAX >> (64 - 8 * wick_dtype_size(out.dtype));
    for (int64_t i = 0; i < count_of(out); i++) {
        if (is_float(out.dtype))
            check_close(out, i, expected.values[i], expected.bounds[i]);
        else
            assert_int_equal(bits_at(out, i), expected.bits[i] & mask);
    }
}
