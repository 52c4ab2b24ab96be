/* Looking into modules and ops. */
#include <string.h>

#include "machine.h"
#include "request.h"
#include <wick/failure.h>

/* A program that names a built-in op or format may hold the loader's copy of it, which has only the
 * room that it had when the program was linked. */
_Static_assert(sizeof(wick_op) <= 144 && sizeof(wick_format) <= 136, "older programs would break");

const char *wick_module_name(const wick_module *module) {
    return WICK_IS_CURRENT(module) ? module->name : NULL;
}

const wick_op *wick_module_op(const wick_module *module, int index) {
    return WICK_IS_CURRENT(module) && index >= 0 && index < module->op_count ? module->ops[index]
                                                                             : NULL;
}

wick_status wick_module_find(const wick_module *module, const char *name, const wick_op **op) {
    WICK_NEED(op);
    *op = NULL;
    WICK_NEED_CURRENT(module);
    WICK_NEED(name);
    for (int low = 0, high = module->op_count; low < high;) {
        const int middle = low + (high - low) / 2, order = strcmp(name, module->ops[middle]->name);
        if (order == 0) {
            *op = module->ops[middle];
            return WICK_OK;
        }
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    for (const wick_op *const *omitted = module->ops + module->op_count; *omitted; omitted++)
        if (strcmp(name, (*omitted)->name) == 0)
            return wick_refuse_omitted(*omitted, "the op");
    return wick_fail(WICK_ERROR_NOT_FOUND, "there is no op '%s' in the module %s", name,
                     module->name);
}

wick_status wick_op_describe(const wick_op *op, wick_op_info *info) {
    WICK_NEED_CURRENT(op);
    const wick_op_info ours = {.name = op->name,
                               .doc = op->doc,
                               .kind = op->kind_name,
                               .source = op->source,
                               .operand_names = op->operand_names,
                               .input_count = op->input_count,
                               .output_count = op->output_count,
                               .param_count = op->param_count,
                               .signature_count = op->signature_count,
                               .optional_inputs = op->optional_inputs,
                               .takes_more = op->takes_more,
                               .row_outputs = op->row_outputs,
                               .forward = op->forward,
                               .keyword_count = op->keyword_count};
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}

static wick_status check_index(const wick_op *op, const char *what, int index, int count) {
    if (index < 0 || index >= count)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: %s %d is out of range, as there are %d",
                         op->name, what, index, count);
    return WICK_OK;
}

wick_status wick_op_param(const wick_op *op, int index, wick_param_info *info) {
    WICK_NEED_CURRENT(op);
    WICK_TRY(check_index(op, "parameter", index, op->param_count));
    const wick_param_spec *param = &op->params[index];
    const wick_param_info ours = {.name = param->name,
                                  .default_value = param->default_value,
                                  .kind = param->kind,
                                  .is_required = param->is_required,
                                  .pair_count = param->pair_count};
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}

wick_status wick_op_signature(const wick_op *op, int index, wick_signature_info *info) {
    WICK_NEED_CURRENT(op);
    WICK_TRY(check_index(op, "signature", index, op->signature_count));
    const wick_signature *signature = &op->signatures[index];
    wick_signature_info ours = {.dtypes = signature->dtypes,
                                .param_dtypes = signature->dtypes + wick_operand_count(op),
                                .targets = signature->targets,
                                .ulp = signature->ulp,
                                .absolute = signature->absolute,
                                .lanewise = signature->lanewise,
                                .slow = signature->slow};
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}

bool wick_supports(const wick_op *op, wick_device_type device, const wick_dtype *dtypes) {
    const wick_signature *signature =
        WICK_IS_CURRENT(op) && dtypes ? wick_match_signature(op, dtypes) : NULL;
    return signature && (device == WICK_CPU ||
                         (device == WICK_CUDA && signature->targets >> WICK_TARGET_CUDA & 1));
}
