/* Choosing the type that each tensor is written in. */
#include <fnmatch.h>
#include <string.h>

#include "common/element.h"
#include "quantize.h"

/* For each format with blocks of 256, one with blocks of 32 that is no less exact. */
static const struct {
    const char *format, *fallback;
} fallbacks[] = {{"q2_k", "q4_0"}, {"q3_k", "q4_0"}, {"iq4_xs", "iq4_nl"},
                 {"q4_k", "q5_0"}, {"q5_k", "q5_1"}, {"q6_k", "q8_0"}};

static bool fits(element_type type, const wick_tensor *x) {
    return !type.format ||
           (x->rank > 0 && x->shape[x->rank - 1] % describe_format(type.format).block == 0);
}

static element_type fallback_of(const policy *choices, element_type type) {
    element_type found;
    if (choices->has_fallback)
        return choices->fallback;
    for (size_t i = 0; i < COUNT_OF(fallbacks); i++)
        if (strcmp(fallbacks[i].format, type_name(type)) == 0 &&
            find_type(NULL, fallbacks[i].fallback, &found))
            return found;
    return (element_type){0};
}

/* The type, or else its fallback; or if that doesn't fit either, none. */
static element_type fitting(const policy *choices, element_type type, const wick_tensor *x) {
    const element_type next = fits(type, x) ? type : fallback_of(choices, type);
    return fits(next, x) ? next : (element_type){0};
}

static double bytes_each(element_type type) {
    if (!type.format)
        return (double)wick_dtype_size(type.dtype);
    const wick_format_info info = describe_format(type.format);
    return (double)info.block_bytes / info.block;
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
static bool applies(const rule *given, const change *tensor) {
    const char *name = tensor->from.name;
    const bool is_spared =
        tensor->role == ROLE_BUFFER && given->type.format && ends_with(given->pattern, "*");
    return strcmp(given->pattern, name) == 0 || (!is_spared && !fnmatch(given->pattern, name, 0));
}

static element_type asked_for(policy *choices, const change *tensor) {
    const wick_tensor *x = &tensor->from.tensor;
    const rule *first = NULL;
    for (size_t i = choices->rule_count; i-- > 0;) {
        rule *given = &choices->rules[i];
        if (applies(given, tensor)) {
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
    default: return type_of(x);
    }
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
    for (change *tensor = changes; tensor < changes + count; tensor++)
        if (!choose_type(choices, describe_file(file).type == WICK_FILE_GGUF, tensor))
            return false;
    for (size_t i = 0; i < choices->rule_count; i++)
        if (!choices->rules[i].is_used)
            return complain("no tensor's name matches '%s'%s", choices->rules[i].pattern,
                            ends_with(choices->rules[i].pattern, "*")
                                ? ", unless it is a scale, a mask or the like"
                                : "");
    return true;
}
