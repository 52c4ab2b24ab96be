/* Proposing calls. Sizes come from a few, so that those which must be equal often are. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fuzz.h"

static int64_t random_size(void) {
    static const int64_t sizes[] = {0,  1,  1,  2,  2,  3,  3,  4,  5,  7,  8,
                                    15, 16, 17, 31, 32, 33, 64, 65, 96, 256};
    return below(16) ? PICK(sizes) : below(8) ? below(300) : below(100000);
}

static const char *random_format(void) {
    int count = 0;
    while (wick_module_format(wick_builtins(), count))
        count++;
    wick_format_info info = {.size = sizeof info, .name = "f32"};
    if (count > 0)
        wick_format_describe(wick_module_format(wick_builtins(), (int)below((size_t)count)), &info);
    return info.name;
}

static void draw_outline(outline *x, const int64_t *sizes, size_t count) {
    *x = (outline){.rank = (int)below(below(8) ? 5 : WICK_MAX_RANK + 1)};
    for (int axis = 0; axis < x->rank; axis++)
        x->shape[axis] = sizes[below(count)];
}

static void draw_inputs(sketch *s) {
    const int64_t sizes[] = {1, random_size(), random_size(), 1 + below(4)};
    for (int i = 0; i < s->input_count; i++) {
        outline *x = &s->inputs[i];
        draw_outline(x, sizes, COUNT_OF(sizes));
        if (i > 0 && below(2)) { /* the last axes of an earlier one */
            *x = s->inputs[below((size_t)i)];
            const int dropped = x->rank > 0 && below(3) == 0 ? (int)below((size_t)x->rank) : 0;
            x->rank -= dropped;
            memmove(x->shape, x->shape + dropped,
                    sizeof x->shape - (size_t)dropped * sizeof *x->shape);
        }
        if (info_of(s->op).optional_inputs >> i & 1 && below(2))
            x->rank = -1;
    }
    draw_outline(&s->output, sizes, COUNT_OF(sizes));
    s->output.rank = s->input_count > 0 ? -1 : s->output.rank;
}

/* A huge factor before a sum or an exponential would magnify rounding errors without limit. */
static const char *random_number(bool is_whole, bool may_be_huge) {
    static const char *const odd[] = {"nan", "inf", "-inf", "1e-40", "f16"};
    static const char *const usual[] = {"-2", "-1", "0", "0", "1", "1",
                                        "1",  "2",  "2", "3", "4", "7"};
    static const char *const wild[] = {"-9223372036854775808",
                                       "9223372036854775807",
                                       "18446744073709551615",
                                       "2147483648",
                                       "-2147483649",
                                       "4294967297",
                                       "4611686018427387904",
                                       "65536",
                                       "256",
                                       "nan",
                                       "inf",
                                       "-inf",
                                       "1e300",
                                       "1e-40",
                                       "f16"};
    static const char *const fractions[] = {"0.5", "0.75", "1e-5", "0.125", "1.5"};
    return below(12) == 0          ? (is_whole || may_be_huge ? PICK(wild) : PICK(odd))
           : !is_whole && below(2) ? PICK(fractions)
                                   : PICK(usual);
}

static wick_param_info param_of(const wick_op *op, int index) {
    wick_param_info info = {.size = sizeof info};
    wick_op_param(op, index, &info);
    return info;
}

static wick_signature_info signature_of(const sketch *s) {
    wick_signature_info info = {.size = sizeof info};
    wick_op_signature(s->op, s->signature, &info);
    return info;
}

static void draw_param(sketch *s, int index) {
    /* Each is continuous, so that a last bit's difference before it stays small. */
    static const char *const epilogues[] = {"relu",           "neg", "abs", "add $", "maximum $",
                                            "affine scale=2", "sum"};
    const wick_param_info param = param_of(s->op, index);
    char *text = s->params[index];
    int length = 0;
    *text = '\0';
    if (param.kind == WICK_PARAM_DTYPE || (!param.is_required && below(2)))
        return;
    if (param.kind == WICK_PARAM_EPILOGUE || param.kind == WICK_PARAM_PRECISION) {
        snprintf(text, LONGEST_VALUE, "%s",
                 param.kind == WICK_PARAM_EPILOGUE ? PICK(epilogues) : "f32");
        return;
    }
    for (unsigned left = param.kind == WICK_PARAM_LIST && below(2) ? 1 + below(4) : 1; left > 0;
         left--)
        length +=
            snprintf(text + length, (size_t)(LONGEST_VALUE - length), "%s%s", length ? "," : "",
                     random_number(!is_float(signature_of(s).param_dtypes[index]), is_map(s->op)));
}

sketch new_sketch(const wick_op *op) {
    const wick_op_info info = info_of(op);
    sketch s = {.op = op,
                .signature = (int)below((size_t)info.signature_count),
                .input_count = info.input_count + (info.takes_more ? (int)below(4) : 0)};
    draw_inputs(&s);
    for (int i = 0; i < info.param_count; i++)
        draw_param(&s, i);
    return s;
}

static void replace_size(sketch *s, int64_t old, int64_t size, unsigned skipped) {
    for (int i = 0; i <= s->input_count; i++) {
        outline *x = i < s->input_count ? &s->inputs[i] : &s->output;
        for (int axis = 0; axis < x->rank; axis++)
            if (x->shape[axis] == old && below(4) >= skipped)
                x->shape[axis] = size;
    }
}

/* A block format, on rows that suit it. The output may be one too, as in quantize. */
static void give_format(sketch *s, outline *x) {
    if (x->rank > 0)
        replace_size(s, x->shape[x->rank - 1], below(2) ? 256 : 32 * (1 + below(8)), 0);
    if (x == s->inputs && below(2))
        x = memcpy(&s->output, x, sizeof *x);
    x->type = random_format();
}

void change_sketch(sketch *s) {
    const wick_op_info info = info_of(s->op);
    outline *x = s->input_count ? &s->inputs[below((size_t)s->input_count)] : &s->output;
    const outline *other = s->input_count ? &s->inputs[below((size_t)s->input_count)] : x;
    const int64_t sizes[] = {1, other->shape[0], other->shape[1],
                             other->shape[other->rank > 0 ? other->rank - 1 : 0]};
    const unsigned choice = below(20);
    if (choice < 8 && x->rank > 0)
        replace_size(s, x->shape[below((size_t)x->rank)], random_size(), choice % 2 * 2);
    else if (choice < 12 && info.param_count > 0)
        draw_param(s, (int)below((size_t)info.param_count));
    else if (choice == 12)
        draw_outline(x, sizes, COUNT_OF(sizes));
    else if (choice == 13)
        x->type = below(2) ? wick_dtype_name((wick_dtype)(WICK_BOOL + below(15))) : NULL;
    else if (choice == 14)
        give_format(s, x);
    else
        s->signature = (int)below((size_t)info.signature_count);
}

static void spell_outline(phrase_text *words, const char *prefix, const outline *x,
                          wick_dtype dtype) {
    extend_phrase(words, " %s%s", prefix,
                  x->rank < 0 ? "none"
                  : x->type   ? x->type
                              : wick_dtype_name(dtype));
    for (int axis = 0; axis < x->rank; axis++)
        extend_phrase(words, "%c%" PRId64, axis ? 'x' : ':', x->shape[axis]);
}

phrase_text spell_sketch(const sketch *s) {
    const wick_op_info info = info_of(s->op);
    const wick_dtype *dtypes = signature_of(s).dtypes, result = dtypes[info.input_count];
    const char *epilogue = "";
    phrase_text words = {""};
    extend_phrase(&words, "%s", info.name);
    for (int i = 0; i < s->input_count; i++)
        spell_outline(&words, "", &s->inputs[i], dtypes[i < info.input_count ? i : 0]);
    if (s->output.rank >= 0)
        spell_outline(&words, "--out=", &s->output, result);
    for (int i = 0; i < info.param_count; i++) {
        const wick_param_info param = param_of(s->op, i);
        if (param.kind == WICK_PARAM_EPILOGUE)
            epilogue = s->params[i];
        else if (param.kind == WICK_PARAM_DTYPE || *s->params[i])
            extend_phrase(&words, " %s=%s", param.name,
                          *s->params[i] ? s->params[i] : wick_dtype_name(result));
    }
    if (*epilogue)
        extend_phrase(&words, " epilogue=%.*s%s", (int)strcspn(epilogue, "$"), epilogue,
                      strchr(epilogue, '$') ? wick_dtype_name(result) : "");
    return words;
}
