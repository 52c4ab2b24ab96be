/* Choosing the type that each tensor is written in. */
#include <fnmatch.h>
#include <string.h>

#include "common/element.h"
#include "quantize.h"

/* The matrices that llama.cpp reads as floats, or that are small and sensitive. */
static const char *const unquantized[] = {"*norm*",
                                          "*ffn_gate_inp*",
                                          "position_embd.*",
                                          "token_types.*",
                                          "*conv*",
                                          "*.position_embd.*",
                                          "*.patch_embd.*",
                                          "*attn_rel_b.*",
                                          "*altup*",
                                          "*laurel*",
                                          "per_layer_model_proj.*",
                                          "*time_mix_first*",
                                          "*time_mix_[wavg][012].*",
                                          "*time_mix_decay_w*",
                                          "*_lerp*"};

/* For each format with blocks of 256, one with blocks of 32 that is no less exact. */
static const struct {
    const char *format, *fallback;
} fallbacks[] = {{"q2_k", "q4_0"}, {"q3_k", "q4_0"}, {"iq4_xs", "iq4_nl"},
                 {"q4_k", "q5_0"}, {"q5_k", "q5_1"}, {"q6_k", "q8_0"}};

static bool is_weight(const policy *choices, const wick_file_tensor_info *from) {
    if (from->tensor.rank < 2)
        return false;
    for (size_t i = 0; choices->is_model && i < sizeof unquantized / sizeof *unquantized; i++)
        if (fnmatch(unquantized[i], from->name, 0) == 0)
            return false;
    return !choices->is_model || ends_with(from->name, ".weight");
}

static element_type asked_for(policy *choices, const wick_file_tensor_info *from) {
    const rule *first = NULL;
    for (size_t i = choices->rule_count; i-- > 0;) {
        rule *given = &choices->rules[i];
        if (strcmp(given->pattern, from->name) == 0 || !fnmatch(given->pattern, from->name, 0)) {
            given->is_used = true;
            first = given;
        }
    }
    if (!is_float(from->tensor.dtype) || wick_element_count(&from->tensor) == 0)
        return (element_type){0};
    return first ? first->type : is_weight(choices, from) ? choices->format : (element_type){0};
}

static bool fits(element_type type, const wick_tensor *x) {
    return !type.format ||
           (x->rank > 0 && x->shape[x->rank - 1] % describe_format(type.format).block == 0);
}

static element_type fallback_of(const policy *choices, element_type type) {
    element_type found;
    if (choices->has_fallback)
        return choices->fallback;
    for (size_t i = 0; i < sizeof fallbacks / sizeof *fallbacks; i++)
        if (strcmp(fallbacks[i].format, type_name(type)) == 0 &&
            find_type(NULL, fallbacks[i].fallback, &found))
            return found;
    return (element_type){0};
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

static void choose_type(policy *choices, change *tensor) {
    const wick_tensor *x = &tensor->from.tensor;
    const element_type wanted = asked_for(choices, &tensor->from);
    const element_type next = fits(wanted, x) ? wanted : fallback_of(choices, wanted);
    tensor->to = next.dtype && fits(next, x) ? next : kept_type(x);
    tensor->wanted = wanted.dtype ? wanted : tensor->to;
}

bool choose_types(policy *choices, change *changes, size_t count) {
    for (change *tensor = changes; tensor < changes + count; tensor++) {
        if (tensor->from.problem)
            return complain("tensor '%s' %s", escape_name(tensor->from.name).text,
                            escape_name(tensor->from.problem).text);
        choose_type(choices, tensor);
    }
    for (size_t i = 0; i < choices->rule_count; i++)
        if (!choices->rules[i].is_used)
            return complain("no tensor's name matches '%s'", choices->rules[i].pattern);
    return true;
}
