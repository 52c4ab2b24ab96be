/* Choosing an op's signature by dtypes, and saying why none fits. */
#include "weights.h"

static bool matches(const wick_dtype *offered, const wick_dtype *dtypes, int count) {
    for (int i = 0; i < count; i++)
        if (dtypes[i] != WICK_NO_DTYPE && dtypes[i] != offered[i])
            return false;
    return true;
}

const wick_signature *wick_match_signature(const wick_op *op, const wick_dtype *dtypes) {
    const wick_signature *found = NULL;
    for (int i = 0; i < op->signature_count && (!found || found->is_on_request); i++)
        if (matches(op->signatures[i].dtypes, dtypes, wick_operand_count(op)))
            found = &op->signatures[i];
    return found;
}

/* An earlier operand whose dtype this one has in every signature, or -1. */
static int tied_to(const wick_op *op, int operand) {
    for (int earlier = 0; earlier < operand && op->signature_count > 1; earlier++) {
        bool is_tied = true;
        for (int i = 0; i < op->signature_count; i++)
            is_tied &= op->signatures[i].dtypes[earlier] == op->signatures[i].dtypes[operand];
        if (is_tied)
            return earlier;
    }
    return -1;
}

/* Blames the first operand that no signature allows after those before it. */
static wick_status explain_mismatch(const wick_op *op, const wick_dtype *dtypes) {
    wick_dtype trial[WICK_MAX_OPERANDS] = {WICK_NO_DTYPE};
    int culprit = 0;
    for (trial[0] = dtypes[0]; wick_match_signature(op, trial); trial[culprit] = dtypes[culprit])
        culprit++;
    const char *name = op->operand_names[culprit], *given = wick_dtype_name(dtypes[culprit]);
    const int twin = tied_to(op, culprit);
    if (twin >= 0 && dtypes[twin] != WICK_NO_DTYPE)
        return wick_fail(
            WICK_ERROR_DTYPE, "%s: %s is %s but %s is %s; dtypes are never promoted, so use cast",
            op->name, op->operand_names[twin], wick_dtype_name(dtypes[twin]), name, given);
    char allowed[128];
    wick_text text = {allowed, sizeof allowed, 0};
    int choices = 0;
    for (int dtype = WICK_BOOL; dtype < WICK_DTYPE_COUNT; dtype++) {
        trial[culprit] = (wick_dtype)dtype;
        if (wick_match_signature(op, trial))
            wick_append(&text, "%s%s", choices++ ? " " : "", wick_dtype_name(trial[culprit]));
    }
    return wick_fail(WICK_ERROR_DTYPE, "%s: %s is %s, but must be %s%s; use cast to convert",
                     op->name, name, given, choices > 1 ? "one of " : "", allowed);
}

wick_status wick_refuse_omitted(const wick_op *op, const char *what) {
    return wick_fail(WICK_ERROR_UNSUPPORTED,
                     "%s: %s is not in this build; add it to %s and rebuild Wick", op->name, what,
                     op->omitted->option);
}

/* Fails if a full build would have had a kernel for these dtypes. */
static wick_status check_omitted(const wick_op *op, const wick_dtype *dtypes) {
    if (op->signature_count == 0)
        return wick_refuse_omitted(op, "the op");
    for (const uint64_t *key = op->omitted->keys; *key; key++) {
        wick_dtype missing[WICK_MAX_OPERANDS] = {WICK_NO_DTYPE};
        int count = 0;
        for (uint64_t rest = *key; rest; rest >>= 8)
            missing[count++] = (wick_dtype)(rest & 0xff);
        if (!matches(missing, dtypes, count))
            continue;
        char what[256];
        wick_text text = {what, sizeof what, 0};
        for (int i = 0; i < count; i++)
            wick_append(&text, "%s %s %s", i ? "," : "the kernel for", op->operand_names[i],
                        wick_dtype_name(missing[i]));
        return wick_refuse_omitted(op, what);
    }
    return WICK_OK;
}

/* A dtype parameter stands for the first output's dtype, and so must agree with it. */
static wick_status apply_dtype_params(const wick_request *request, wick_dtype *output) {
    const wick_op *op = request->op;
    for (int i = 0; i < op->param_count; i++) {
        const wick_value *value = &request->values[i];
        const char *name = op->params[i].name;
        if (op->params[i].kind != WICK_PARAM_DTYPE ||
            (value->kind == WICK_VALUE_DEFAULT && (*output || !op->params[i].is_required)))
            continue;
        if (value->kind != WICK_VALUE_DTYPE || value->as.u - 1 >= WICK_DTYPE_COUNT - 1)
            return wick_fail(WICK_ERROR_ARGUMENT, "%s: the parameter %s must be given a dtype",
                             op->name, name);
        if (*output && *output != (wick_dtype)value->as.i)
            return wick_fail(WICK_ERROR_DTYPE, "%s: the parameter %s is %s, but %s is %s", op->name,
                             name, wick_dtype_name((wick_dtype)value->as.i),
                             op->operand_names[op->input_count], wick_dtype_name(*output));
        *output = (wick_dtype)value->as.i;
    }
    return WICK_OK;
}

wick_status wick_choose_signature(const wick_request *request, const wick_signature **signature) {
    const wick_op *op = request->op;
    wick_dtype dtypes[WICK_MAX_OPERANDS] = {WICK_NO_DTYPE};
    for (int i = 0; i < wick_operand_count(op); i++)
        dtypes[i] = request->operands[i] ? request->operands[i]->dtype : WICK_NO_DTYPE;
    WICK_TRY(apply_dtype_params(request, &dtypes[op->input_count]));
    uint64_t key = 0;
    const bool has_key = wick_operand_count(op) <= WICK_KEY_OPERANDS && dtypes[op->input_count];
    for (int i = 0; has_key && i < wick_operand_count(op); i++)
        key |= (uint64_t)dtypes[i] << 8 * i;
    *signature = has_key ? wick_find_signature(op, key) : NULL;
    *signature = *signature ? *signature : wick_match_signature(op, dtypes);
    for (int i = 0; !*signature && i < op->input_count; i++)
        if ((i == op->quantized_operand || op->weights >> i & 1) &&
            wick_is_quantized(request->operands[i])) {
            dtypes[i] = WICK_NO_DTYPE; /* blocks decode to any float */
            *signature = wick_match_signature(op, dtypes);
        }
    if (!*signature && op->omitted)
        WICK_TRY(check_omitted(op, dtypes));
    return *signature ? WICK_OK : explain_mismatch(op, dtypes);
}
