/* Operands' layouts, their data, and comparing them. */
#include <stdlib.h>
#include <string.h>

#include "common/blocks.h"
#include "fuzz.h"

enum {
    FILLER = 0xa5
};

static held hold(wick_tensor view) {
    if (!view.dtype)
        return (held){0};
    const extent reach = extent_of(&view);
    char *memory = malloc(reach.bytes + !reach.bytes);
    if (!memory)
        fail("out of memory");
    view.data = (char *)memset(memory, FILLER, reach.bytes) + reach.first;
    return (held){view, memory, reach.bytes};
}

held hold_row_major(wick_tensor view) {
    return hold(view.format || !view.dtype ? view
                                           : wick_view(NULL, view.dtype, view.rank, view.shape));
}

held hold_strided(wick_tensor view, bool may_repeat) {
    int order[WICK_MAX_RANK] = {0};
    const unsigned manner = view.format ? 0 : below(4);
    if (manner == 0 || wick_element_count(&view) == 0)
        return hold_row_major(view);
    for (int i = 0; i < view.rank; i++) {
        const int other = manner % 2 ? (int)below((size_t)i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t step = 1;
    for (int i = view.rank; i-- > 0;) {
        const unsigned oddity = manner >= 2 ? below(6) : 0;
        const int axis = order[i];
        step += oddity == 1 ? 1 + below(2) : 0;
        view.strides[axis] = oddity == 2 ? -step : oddity == 3 && may_repeat ? 0 : step;
        if (oddity == 4 && view.shape[axis] == 1) /* no element depends on it */
            view.strides[axis] = (int64_t)below(2000) - 1000;
        step *= view.shape[axis];
    }
    return hold(view);
}

static void fill_blocks(const wick_tensor *x) {
    const held plain = hold(wick_view(NULL, WICK_F32, x->rank, x->shape));
    fill_held(&plain, false);
    const wick_args args = {sizeof args, &plain.view, 1, x, 1, NULL, 0};
    const wick_status status = wick_call_by_name(NULL, "quantize", &args);
    if (status == WICK_ERROR_UNSUPPORTED) /* the format has no encoder */
        draw_blocks(x->format, x->data, extent_of(x).bytes, measure_by_dequantizing, x->format,
                    &(uint64_t){random_bits()});
    else if (status != WICK_OK)
        fail("%s", wick_error_message());
    free(plain.memory);
}

void fill_held(const held *x, bool is_wild) {
    static const unsigned limits[] = {1, 2, 2, 3, 5, 100};
    const wick_dtype dtype = x->view.dtype;
    const size_t size = wick_dtype_size(dtype), limit = PICK(limits);
    if (x->view.format) {
        fill_blocks(&x->view);
        return;
    }
    for (char *at = x->memory; x->bytes > 0 && at < x->memory + x->bytes; at += size) {
        const uint64_t bits = dtype == WICK_BOOL ? below(2) : random_bits();
        if (is_wild || dtype == WICK_BOOL)
            memcpy(at, &bits, size);
        else if (is_float(dtype))
            store_element(dtype, at, (wick_exact){.f = ((long double)(bits % 257) - 128) / 128});
        else
            store_element(dtype, at, (wick_exact){.u = bits % limit});
    }
}

void copy_elements(const wick_tensor *from, const wick_tensor *to) {
    if (from->format)
        memcpy(to->data, from->data, extent_of(from).bytes);
    for (size_t i = 0, count = from->dtype && !from->format ? (size_t)wick_element_count(from) : 0;
         i < count; i++)
        memcpy(element_at(to, i), element_at(from, i), wick_dtype_size(from->dtype));
}

static long double number_at(const wick_tensor *x, size_t index) {
    return number_of(x->dtype, load_element(x->dtype, element_at(x, index)));
}

void compare_elements(const wick_tensor *found, const wick_tensor *wanted, double tolerance) {
    const size_t count = wanted->format ? 0 : (size_t)wick_element_count(wanted);
    if (wanted->format && memcmp(found->data, wanted->data, extent_of(wanted).bytes) != 0)
        fail("the blocks differ");
    long double largest = NAN;
    for (size_t i = 0; i < count; i++) {
        if (memcmp(element_at(found, i), element_at(wanted, i), wick_dtype_size(found->dtype)) == 0)
            continue;
        for (size_t j = isnan(largest) ? 0 : count; j < count; j++)
            largest = fmaxl(fmaxl(largest, 1),
                            isinf(number_at(wanted, j)) ? 0 : fabsl(number_at(wanted, j)));
        const long double a = number_at(found, i), b = number_at(wanted, i);
        const bool is_close =
            tolerance > 0 && is_float(found->dtype) && fabsl(a - b) <= tolerance * largest;
        if (!is_close && !(isnan(a) && isnan(b)))
            fail("element %zu is %.17Lg, but %.17Lg in the plain call", i, a, b);
    }
}

void check_untouched(const held *x, bool but_elements) {
    if (but_elements && x->view.format)
        memset(x->memory, FILLER, x->bytes);
    for (size_t i = 0; but_elements && !x->view.format && i < (size_t)wick_element_count(&x->view);
         i++)
        memset(element_at(&x->view, i), FILLER, wick_dtype_size(x->view.dtype));
    for (size_t i = 0; i < x->bytes; i++)
        if ((unsigned char)x->memory[i] != FILLER)
            fail("byte %zu of an output's memory was written, and should not have been", i);
}
