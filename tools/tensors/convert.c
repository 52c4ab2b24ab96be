/* Changing a tensor from any dtype or format to any other. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/view.h"
#include "tensors.h"

static void explain_type(const wick_module *module, const char *name) {
    const wick_module *const modules[] = {module, wick_builtins()};
    const wick_format *format;
    char *text = text_of("there is no dtype or format '%s'; the formats are", name);
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        for (int index = 0; (format = wick_module_format(modules[i], index)); index++) {
            char *longer = text_of("%s %s", text, describe_format(format).name);
            free(text);
            text = longer;
        }
    }
    wick_set_error_message(text);
    free(text);
}

bool find_type(const wick_module *module, const char *name, element_type *type) {
    char *lower = text_of("%s", name);
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    *type = (element_type){.dtype = WICK_F32};
    const bool is_found =
        (module && wick_module_find_format(module, name, &type->format) == WICK_OK) ||
        wick_dtype_parse(lower, &type->dtype) == WICK_OK ||
        wick_find_format(lower, &type->format) == WICK_OK;
    if (!is_found)
        explain_type(module, name);
    free(lower);
    return is_found;
}

element_type type_of(const wick_tensor *x) {
    return (element_type){x->dtype, x->format};
}

const char *type_name(element_type type) {
    return type.format ? describe_format(type.format).name : wick_dtype_name(type.dtype);
}

bool is_same_type(element_type a, element_type b) {
    return a.dtype == b.dtype && a.format == b.format;
}

wick_status view_as(element_type type, void *data, int rank, const int64_t *shape, wick_tensor *x) {
    size_t bytes;
    *x = wick_view(data, type.dtype, rank, shape);
    if (!type.format)
        return WICK_OK;
    const wick_status status = wick_quantized_bytes(type.format, rank, shape, &bytes);
    return status == WICK_OK ? wick_quantized_view(data, bytes, type.format, rank, shape, x)
                             : status;
}

static wick_status make_like(element_type type, const wick_tensor *x, wick_tensor *made) {
    const wick_status status = view_as(type, NULL, x->rank, x->shape, made);
    made->data = status == WICK_OK ? allocate(extent_of(made).bytes, 1) : NULL;
    return status;
}

static wick_status convert_directly(const wick_tensor *from, const wick_tensor *to) {
    return from->format ? wick_dequantize(NULL, from, to)
           : to->format ? wick_quantize(NULL, from, NULL, to)
                        : wick_cast(NULL, from, to);
}

static bool is_decodable(wick_dtype dtype) {
    return dtype == WICK_F32 || dtype == WICK_F16 || dtype == WICK_BF16 || dtype == WICK_F64;
}

wick_status convert(const wick_tensor *from, const wick_tensor *to) {
    const bool is_direct = from->format ? !to->format && is_decodable(to->dtype)
                                        : !to->format || from->dtype == WICK_F32;
    if (is_direct)
        return convert_directly(from, to);
    wick_tensor plain;
    wick_status status = make_like((element_type){.dtype = WICK_F32}, from, &plain);
    if (status == WICK_OK)
        status = convert_directly(from, &plain);
    if (status == WICK_OK)
        status = convert_directly(&plain, to);
    free(plain.data);
    return status;
}

wick_status convert_to(element_type type, const wick_tensor *x, wick_tensor *made) {
    const wick_status status = make_like(type, x, made);
    return status == WICK_OK ? convert(x, made) : status;
}
