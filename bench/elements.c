/* The data that cases run on. */
#include "elements.h"

#include <string.h>

/* Long fills repeat after this many elements: a prime, and more than a branch predictor learns. */
enum {
    RANDOM_PERIOD = 262147
};

long double bench_load(const void *data, wick_dtype dtype, ptrdiff_t index) {
    const char *element = (const char *)data + index * (ptrdiff_t)wick_dtype_size(dtype);
    return number_of(dtype, load_element(dtype, element));
}

long double bench_ulp(wick_dtype dtype, long double value) {
    return ldexpl(1, wick_last_place(value, float_format(dtype)));
}

double bench_tolerance(wick_dtype dtype) {
    if (!is_float(dtype))
        return 0;
    return (double)bench_ulp(dtype, 1) * (wick_dtype_size(dtype) >= sizeof(float) ? 1024 : 4);
}

bool bench_agree(long double a, long double b, double tolerance, long double scale) {
    if (!isfinite(a) || !isfinite(b))
        return a == b || (isnan(a) && isnan(b));
    return fabsl(a - b) <= tolerance * (scale + fabsl(b));
}

static wick_exact element_for(wick_dtype dtype, double number) {
    return is_float(dtype) ? rounded(dtype, (wick_exact){.f = number})
                           : (wick_exact){.u = (uint64_t)(int64_t)floor(number)};
}

/* A float that rounds out of the range is drawn again, unless the range holds next to none. */
static wick_exact draw(wick_dtype dtype, bench_range range, uint64_t *state) {
    wick_exact value;
    for (int tries = 0; tries < 8; tries++) {
        const double unit = (double)(next_random(state) >> 11) * 0x1p-53;
        value = element_for(dtype, range.low + (range.high - range.low) * unit);
        if (!is_float(dtype) || (value.f >= range.low && value.f < range.high))
            break;
    }
    return value;
}

void bench_fill(void *data, wick_dtype dtype, size_t count, bench_range range, uint64_t seed) {
    const size_t size = wick_dtype_size(dtype);
    if (dtype == WICK_BOOL)
        range = (bench_range){0, 2};
    for (size_t i = 0; i < count && i < RANDOM_PERIOD; i++)
        store_element(dtype, (char *)data + i * size, draw(dtype, range, &seed));
    bench_repeat(data, RANDOM_PERIOD * size, count * size);
}

void bench_fill_evenly(void *data, wick_dtype dtype, size_t count, bench_range range,
                       bool is_shuffled) {
    const size_t size = wick_dtype_size(dtype);
    uint64_t state = count;
    for (size_t i = 0; i < count; i++) {
        const double number = range.low + (range.high - range.low) * (double)i / (double)count;
        char *place = (char *)data + (is_shuffled ? next_random(&state) % (i + 1) : i) * size;
        memmove((char *)data + i * size, place, size);
        store_element(dtype, place, element_for(dtype, number));
    }
}

void bench_repeat(void *data, size_t period, size_t bytes) {
    for (size_t done = period; done < bytes; done += period)
        memcpy((char *)data + done, data, bytes - done < period ? bytes - done : period);
}
