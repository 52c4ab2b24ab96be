/* wick list --json. */
#include <stdio.h>

#include "list.h"

static void print_json_string(const char *key, const char *text) {
    printf("\"%s\": \"", key);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            printf("\\u%04x", (unsigned)*text);
        else
            putchar(*text);
    }
    printf("\", ");
}

static void print_json_signature(const wick_op_info *op, const wick_signature_info *signature) {
    printf("{");
    for (int i = 0; i < op->input_count + op->output_count; i++)
        printf("%s\"%s\"", i == 0 ? "\"dtypes\": [" : ", ", wick_dtype_name(signature->dtypes[i]));
    printf("], \"targets\": [");
    print_targets(signature->targets, "\"", ", ");
    printf("], ");
    print_json_string("lanewise", signature->lanewise);
    if (signature->ulp >= 0 && isfinite(signature->ulp))
        printf("\"ulp\": %g, ", signature->ulp);
    else
        printf("\"ulp\": null, ");
    printf("\"absolute\": %g}", fmin(signature->absolute, 1e308));
}

static void print_json_param(wick_param_info param) {
    static const char *const kinds[] = {
        [WICK_PARAM_NUMBER] = "number",     [WICK_PARAM_FLAG] = "flag",
        [WICK_PARAM_DTYPE] = "dtype",       [WICK_PARAM_LIST] = "list",
        [WICK_PARAM_EPILOGUE] = "epilogue", [WICK_PARAM_PRECISION] = "precision"};
    const wick_value value = param.default_value;
    const bool is_text = value.kind == WICK_VALUE_FLOAT && !isfinite(value.as.f);
    printf("{\"name\": \"%s\", \"kind\": \"%s\", \"required\": %s, \"default\": %s", param.name,
           kinds[param.kind], param.is_required ? "true" : "false", is_text ? "\"" : "");
    if (value.kind == WICK_VALUE_DEFAULT)
        printf("null");
    else
        print_number(value);
    printf("%s}", is_text ? "\"" : "");
}

static void print_json_op(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    printf("  {");
    print_json_string("name", info.name);
    print_json_string("kind", info.kind);
    print_json_string("doc", info.doc);
    print_json_string("source", info.source);
    printf("\n   \"inputs\": [");
    for (int i = 0; i < info.input_count + info.output_count; i++)
        printf("%s\"%s\"",
               i == info.input_count ? "], \"outputs\": ["
               : i                   ? ", "
                                     : "",
               info.operand_names[i]);
    printf("], \"optional\": [");
    for (int i = 0, count = 0; i < info.input_count; i++)
        if (info.optional_inputs >> i & 1)
            printf("%s\"%s\"", count++ ? ", " : "", info.operand_names[i]);
    printf("], \"keywords\": [");
    for (int i = info.input_count - info.keyword_count; i < info.input_count; i++)
        printf("\"%s\"%s", info.operand_names[i], i + 1 < info.input_count ? ", " : "");
    printf("], \"takes_more\": %s,\n", info.takes_more ? "true" : "false");
    printf("   \"variants\": [\"contiguous\", \"strided\"], \"params\": [");
    for (int i = 0; i < info.param_count; i++) {
        printf("%s", i ? ", " : "");
        print_json_param(describe_param(op, i));
    }
    printf("],\n   \"signatures\": [");
    for (int i = 0; i < info.signature_count; i++) {
        const wick_signature_info signature = describe_signature(op, i);
        printf("%s\n    ", i ? "," : "");
        print_json_signature(&info, &signature);
    }
    printf("]}");
}

static void print_json_format(const wick_format *format) {
    const wick_format_info info = describe_format(format);
    printf("  {");
    print_json_string("name", info.name);
    print_json_string("doc", info.doc);
    print_json_string("source", info.source);
    printf("\n   \"block\": %d, \"block_bytes\": %d, \"gguf_type\": %d, \"targets\": [", info.block,
           info.block_bytes, info.gguf_type);
    print_targets(info.targets, "\"", ", ");
    printf("], \"has_encoder\": %s}", info.has_encoder ? "true" : "false");
}

static void print_json_checkpoint(const wick_checkpoint_info *info) {
    printf("  {");
    print_json_string("name", info->name);
    print_json_string("doc", info->doc);
    print_json_string("source", info->source);
    printf("\n   \"formats\": [");
    print_names(info->formats, "\"", ", ");
    printf("]}");
}

void print_json_list(const subject *opened) {
    const wick_op *op;
    const wick_format *format;
    printf("{\"format\": \"wick-list\", \"format_version\": 1, \"ops\": [");
    for (int i = 0, count = 0; (op = next_op(opened, &i));) {
        printf("%s\n", count++ ? "," : "");
        print_json_op(op);
    }
    printf("\n], \"formats\": [");
    for (int i = 0, count = 0; (format = next_format(opened, &i));) {
        printf("%s\n", count++ ? "," : "");
        print_json_format(format);
    }
    printf("\n], \"checkpoints\": [");
    wick_checkpoint_info checkpoint;
    for (int i = 0, count = 0; next_checkpoint(opened, &i, &checkpoint);) {
        printf("%s\n", count++ ? "," : "");
        print_json_checkpoint(&checkpoint);
    }
    printf("\n]}\n");
}
