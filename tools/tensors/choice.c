/* Choosing the type that each tensor is written in. */
#include <fnmatch.h>
#include <string.h>

#include "common/element.h"
#include "quantize.h"

static bool fits(element_type type, const wick_tensor *x) {
    return !type.format ||
           (x->rank > 0 && x->shape[x->rank - 1] % describe_format(type.format).block == 0);
}

static double bytes_each(element_type type) {
    if (!type.format)
        return (double)wick_dtype_size(type.dtype);
    const wick_format_info info = describe_format(type.format);
    return (double)info.block_bytes / info.block;
}

/* A built-in format falls back to the first one with blocks of 32 that has more bits, or the last.
 * Those with even levels also hold binary and ternary weights exactly. */
static element_type fallback_of(const policy *choices, element_type type) {
    static const char *const ladder[] = {"q4_0", "q5_0", "q5_1", "q8_0"};
    element_type found;
    if (choices->has_fallback)
        return choices->fallback;
    if (!find_type(NULL, type_name(type), &found) || !is_same_type(found, type))
        return (element_type){0};
    if (strcmp(type_name(type), "iq4_xs") == 0 && find_type(NULL, "iq4_nl", &found))
        return found; /* it has the same levels */
    for (size_t i = 0; i < COUNT_OF(ladder); i++)
        if (find_type(NULL, ladder[i], &found) &&
            (bytes_each(found) > bytes_each(type) || i + 1 == COUNT_OF(ladder)))
            return found;
    return (element_type){0};
}

/* The type, or else its fallback; or if that doesn't fit either, none. */
static element_type fitting(const policy *choices, element_type type, const wick_tensor *x) {
    const element_type next = fits(type, x) ? type : fallback_of(choices, type);
    return fits(next, x) ? next : (element_type){0};
}

/* Its errors reach the logits undiluted, so it gets the first of these that fits, unless the other
 * weights get more. If it is that small already, quantizing it again could only add errors. */
static element_type output_type(const policy *choices, const wick_tensor *x) {
    static const char *const finer[] = {"q6_k", "q8_0"};
    const element_type usual = fitting(choices, choices->format, x);
    element_type type;
    for (size_t i = 0; usual.format && i < COUNT_OF(finer); i++) {
        if (!find_type(NULL, finer[i], &type) || !fits(type, x))
            continue;
        if (bytes_each(usual) > bytes_each(type))
            break;
        return x->format && bytes_each(type_of(x)) <= bytes_each(type) ? type_of(x) : type;
    }
    return choices->format;
}

/* A glob that ends in * stands for whole modules, and does not mean their scales and masks. */
static bool names(const char *glob, const change *tensor, bool spares_buffers) {
    const char *name = tensor->from.name;
    const bool is_spared = spares_buffers && tensor->role == ROLE_BUFFER && ends_with(glob, "*");
    return strcmp(glob, name) == 0 || (!is_spared && !fnmatch(glob, name, 0));
}

static bool refuse_glob(const char *kind, const char *glob) {
    return complain("no %s's name matches '%s'%s", kind, glob,
                    ends_with(glob, "*") ? ", unless it is a scale, a mask or the like" : "");
}

/* Swaps the last two axes of those that the glob names. Vectors, such as their biases, have none.
 */
static bool transpose_named(const char *glob, change *changes, size_t count) {
    bool is_used = false;
    for (change *tensor = changes; tensor < changes + count; tensor++) {
        wick_tensor *x = &tensor->from.tensor;
        if (x->rank < 2 || !names(glob, tensor, true))
            continue;
        if (x->format || tensor->from.problem)
            return complain("tensor '%s' is %s, which cannot be transposed",
                            escape_name(tensor->from.name).text,
                            escape_name(tensor->from.type).text);
        if (!tensor->is_transposed) {
            const int64_t rows = x->shape[x->rank - 2];
            x->shape[x->rank - 2] = x->shape[x->rank - 1];
            x->shape[x->rank - 1] = rows;
        }
        is_used = tensor->is_transposed = true;
    }
    return is_used || refuse_glob("matrix", glob);
}

static element_type asked_for(policy *choices, const change *tensor) {
    const wick_tensor *x = &tensor->from.tensor;
    const rule *first = NULL;
    for (size_t i = choices->rule_count; i-- > 0;) {
        rule *given = &choices->rules[i];
        if (names(given->pattern, tensor, given->type.format != NULL)) {
            given->is_used = true;
            first = given;
        }
    }
    if ((!tensor->from.problem && !is_float(x->dtype)) || wick_element_count(x) == 0)
        return (element_type){0};
    return first                         ? first->type
           : tensor->role == ROLE_OUTPUT ? output_type(choices, x)
           : tensor->role == ROLE_WEIGHT ? choices->format
                                         : (element_type){0};
}

/* A tensor's own type; or if GGUF lacks that, the least that holds all of its values. */
static element_type kept_type(const wick_tensor *x) {
    switch (x->dtype) {
    case WICK_BOOL: return (element_type){.dtype = WICK_I8};
    case WICK_U8: return (element_type){.dtype = WICK_I16};
    case WICK_U16: return (element_type){.dtype = WICK_I32};
    case WICK_U32: return (element_type){.dtype = WICK_I64};
    case WICK_F8E4M3:
    case WICK_F8E5M2: return (element_type){.dtype = WICK_F16};
    default: break;
    }
    const bool is_numbered = !x->format || describe_format(x->format).gguf_type >= 0;
    return is_numbered ? type_of(x) : (element_type){.dtype = WICK_F32};
}

/* A tensor that Wick cannot read can only be copied, and only from GGUF. */
static bool choose_type(policy *choices, bool is_from_gguf, change *tensor) {
    const wick_tensor *x = &tensor->from.tensor;
    const element_type wanted = asked_for(choices, tensor);
    if (tensor->from.problem) {
        const bool can_be_kept = is_from_gguf && x->rank >= 0;
        return (can_be_kept && !wanted.dtype) ||
               complain("tensor '%s' %s%s", escape_name(tensor->from.name).text,
                        escape_name(tensor->from.problem).text,
                        can_be_kept ? "; --tensor NAME=keep copies it" : "");
    }
    const element_type next = fitting(choices, wanted, x);
    tensor->to = next.dtype ? next : kept_type(x);
    tensor->wanted = wanted.dtype ? wanted : tensor->to;
    return true;
}

bool choose_types(policy *choices, const wick_file *file, change *changes, size_t count) {
    assign_roles(file, changes, count);
    for (size_t i = 0; i < choices->transposed_count; i++)
        if (!transpose_named(choices->transposed[i], changes, count))
            return false;
    for (change *tensor = changes; tensor < changes + count; tensor++)
        if (!choose_type(choices, describe_file(file).type == WICK_FILE_GGUF, tensor))
            return false;
    for (size_t i = 0; i < choices->rule_count; i++)
        if (!choices->rules[i].is_used)
            return refuse_glob("tensor", choices->rules[i].pattern);
    return true;
}
