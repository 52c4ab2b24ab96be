/* Values, and their conversion to what a kernel computes with. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "request.h"

wick_value wick_float(double value) {
    return (wick_value){.kind = WICK_VALUE_FLOAT, .as.f = value};
}

wick_value wick_int(int64_t value) {
    return (wick_value){.kind = WICK_VALUE_INT, .as.i = value};
}

wick_value wick_uint(uint64_t value) {
    return (wick_value){.kind = WICK_VALUE_UINT, .as.u = value};
}

wick_value wick_dtype_value(wick_dtype dtype) {
    return (wick_value){.kind = WICK_VALUE_DTYPE, .as.i = dtype};
}

wick_value wick_list(int count, const int64_t *integers) {
    return (wick_value){.kind = WICK_VALUE_LIST, .count = count, .as.pointer = integers};
}

wick_value wick_epilogue_value(const wick_epilogue *epilogue) {
    return (wick_value){.kind = epilogue ? WICK_VALUE_EPILOGUE : WICK_VALUE_DEFAULT,
                        .as.pointer = epilogue};
}

/* Integers go straight to the float, so that they are rounded once. */
#define AS_FLOAT(type, value)                                                                      \
    ((value).kind == WICK_VALUE_FLOAT ? (type)(value).as.f                                         \
     : (value).kind == WICK_VALUE_INT ? (type)(value).as.i                                         \
                                      : (type)(value).as.u)

static bool to_integer(wick_value value, wick_dtype dtype, wick_word *word) {
    if (value.kind == WICK_VALUE_FLOAT) {
        const double x = value.as.f;
        if (!(x >= -0x1p63 && x < 0x1p64) || x != trunc(x))
            return false;
        value = x < 0 ? wick_int((int64_t)x) : wick_uint((uint64_t)x);
    }
    const bool is_signed =
        dtype == WICK_I8 || dtype == WICK_I16 || dtype == WICK_I32 || dtype == WICK_I64;
    const int bits = dtype == WICK_BOOL ? 1 : 8 * wick_dtype_bytes[dtype];
    const uint64_t highest = UINT64_MAX >> (64 - bits + is_signed), x = value.as.u;
    switch (bits) {
    case 64: word->u64 = x; break;
    case 32: word->u32 = (uint32_t)x; break;
    case 16: word->u16 = (uint16_t)x; break;
    default: word->u8 = (uint8_t)x;
    }
    return value.kind == WICK_VALUE_INT && value.as.i < 0 ? is_signed && ~x <= highest
                                                          : x <= highest;
}

static bool convert(wick_value value, wick_dtype dtype, wick_word *word) {
    if (dtype == WICK_F64) {
        word->f64 = AS_FLOAT(double, value);
        return true;
    }
    if (dtype != WICK_F32)
        return to_integer(value, dtype, word);
    word->f32 = AS_FLOAT(float, value);
    return !isinf(word->f32) || isinf(value.as.f);
}

static wick_status refuse(const wick_op *op, const char *name, wick_value value, wick_dtype dtype) {
    char number[32];
    if (value.kind == WICK_VALUE_FLOAT)
        snprintf(number, sizeof number, "%.15g", value.as.f);
    else if (value.kind == WICK_VALUE_INT)
        snprintf(number, sizeof number, "%" PRId64, value.as.i);
    else
        snprintf(number, sizeof number, "%" PRIu64, value.as.u);
    return wick_fail(WICK_ERROR_ARGUMENT, "%s: the parameter %s is %s, which does not fit %s",
                     op->name, name, number, wick_dtype_name(dtype));
}

static wick_status read_precision(const wick_op *op, const char *name, wick_value value,
                                  wick_word *word) {
    if (value.kind != WICK_VALUE_DTYPE || value.as.i < WICK_F16 || value.as.i > WICK_F64)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: the parameter %s must be one of the dtypes f16, bf16, f32 and f64",
                         op->name, name);
    word->i64 = value.as.i;
    return WICK_OK;
}

wick_status wick_convert_params(const wick_request *request, const wick_signature *signature,
                                wick_word *params) {
    const wick_op *op = request->op;
    const wick_dtype *dtypes = signature->dtypes + wick_operand_count(op);
    for (int i = 0; i < op->param_count; i++) {
        const wick_param_spec *param = &op->params[i];
        const wick_value value = wick_given_value(request, i);
        params[i].u64 = 0;
        if (param->kind == WICK_PARAM_PRECISION && value.kind != WICK_VALUE_DEFAULT)
            WICK_TRY(read_precision(op, param->name, value, &params[i]));
        if ((param->kind != WICK_PARAM_NUMBER && param->kind != WICK_PARAM_FLAG) ||
            (value.kind == WICK_VALUE_DEFAULT && !param->is_required))
            continue;
        if (value.kind < WICK_VALUE_FLOAT || value.kind > WICK_VALUE_UINT)
            return wick_fail(WICK_ERROR_ARGUMENT, "%s: the parameter %s must be given a number",
                             op->name, param->name);
        if (!convert(value, dtypes[i], &params[i]))
            return refuse(op, param->name, value, dtypes[i]);
    }
    return WICK_OK;
}

wick_status wick_read_list(const wick_request *request, int index, wick_integers *list) {
    const wick_op *op = request->op;
    const char *name = op->params[index].name;
    const wick_value value = wick_given_value(request, index);
    wick_word word;
    list->count = 0;
    list->is_given = value.kind != WICK_VALUE_DEFAULT;
    if (!list->is_given && !op->params[index].is_required)
        return WICK_OK;
    if (value.kind >= WICK_VALUE_FLOAT && value.kind <= WICK_VALUE_UINT) {
        if (!convert(value, WICK_I64, &word))
            return refuse(op, name, value, WICK_I64);
        list->at[list->count++] = word.i64;
        return WICK_OK;
    }
    if (value.kind != WICK_VALUE_LIST || (value.count > 0 && !value.as.pointer))
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: the parameter %s must be given an integer or a list of them",
                         op->name, name);
    if (value.count < 0 || value.count > WICK_MAX_LIST)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: the parameter %s has %d entries, but a list holds up to %d", op->name,
                         name, value.count, WICK_MAX_LIST);
    for (; list->count < value.count; list->count++)
        list->at[list->count] = ((const int64_t *)value.as.pointer)[list->count];
    return WICK_OK;
}
