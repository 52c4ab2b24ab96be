/* wick list: ops with their dtypes, variants, targets and error bounds. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "subject.h"

static void print_number(wick_value value) {
    if (value.kind == WICK_VALUE_INT) {
        printf("%" PRId64, value.as.i);
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "%.15g", value.as.f);
    printf("%.*g", strtod(text, NULL) == value.as.f ? 15 : 17, value.as.f);
}

static void print_targets(uint32_t targets, const char *format, const char *separator) {
    const char *before = "";
    for (wick_target target = WICK_TARGET_PORTABLE; wick_target_name(target); target++) {
        if (targets >> target & 1) {
            printf("%s%s%s%s", before, format, wick_target_name(target), format);
            before = separator;
        }
    }
}

/* Such as "elu(x, alpha=1) -> out". */
static void print_call(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    printf("%s(", info.name);
    for (int i = 0; i < info.input_count; i++)
        printf("%s%s", i ? ", " : "", info.operand_names[i]);
    for (int i = 0; i < info.param_count; i++) {
        const wick_param_info param = describe_param(op, i);
        printf("%s%s", i + info.input_count ? ", " : "", param.name);
        if (param.default_value.kind != WICK_VALUE_DEFAULT) {
            putchar('=');
            print_number(param.default_value);
        }
    }
    for (int i = 0; i < info.output_count; i++)
        printf("%s%s", i ? ", " : ") -> ", info.operand_names[info.input_count + i]);
    printf("\n    %s\n", info.doc[0] ? info.doc : "No description.");
}

static void print_bound(const wick_signature_info *signature) {
    if (signature->ulp < 0)
        printf("the default bound");
    else if (signature->ulp <= 0.5)
        printf(signature->ulp == 0 ? "exact" : "correctly rounded");
    else
        printf("%g ULP", signature->ulp);
    if (signature->absolute > 0)
        printf(" or %g", signature->absolute);
    if (signature->lanewise[0])
        printf("; one lane at a time: %s", signature->lanewise);
}

static bool has_same_bound(const wick_signature_info *a, const wick_signature_info *b) {
    return a->ulp == b->ulp && a->absolute == b->absolute && !strcmp(a->lanewise, b->lanewise);
}

/* Signatures grouped by bound, each by its last input's dtype; or its output's, if that is chosen.
 */
static void print_summary(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    int shown = info.input_count > 0 ? info.input_count - 1 : 0;
    for (int i = 0; i < info.param_count; i++)
        shown = describe_param(op, i).kind == WICK_PARAM_DTYPE ? info.input_count : shown;
    bool *is_printed = allocate((size_t)info.signature_count, sizeof *is_printed);
    print_call(op);
    for (int first = 0; first < info.signature_count; first++) {
        const wick_signature_info model = describe_signature(op, first);
        if (is_printed[first])
            continue;
        printf("   ");
        for (unsigned i = (unsigned)first, seen = 0; i < (unsigned)info.signature_count; i++) {
            const wick_signature_info other = describe_signature(op, (int)i);
            if (!has_same_bound(&model, &other))
                continue;
            if (!(seen >> other.dtypes[shown] & 1))
                printf(" %s", wick_dtype_name(other.dtypes[shown]));
            seen |= 1u << other.dtypes[shown];
            is_printed[i] = true;
        }
        printf(": ");
        print_bound(&model);
        putchar('\n');
    }
    free(is_printed);
}

static void print_detail(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    print_call(op);
    printf("    A %s, from %s.\n\n", info.kind, info.source);
    for (int i = 0; i < info.signature_count; i++) {
        const wick_signature_info signature = describe_signature(op, i);
        printf("    %-28s", format_dtypes(&info, signature.dtypes).text);
        print_bound(&signature);
        putchar('\n');
    }
}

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
    printf("], \"variants\": [\"contiguous\", \"strided\"], \"params\": [");
    for (int i = 0; i < info.param_count; i++) {
        const wick_param_info param = describe_param(op, i);
        const wick_value value = param.default_value;
        const bool is_text = value.kind == WICK_VALUE_FLOAT && !isfinite(value.as.f);
        printf("%s{\"name\": \"%s\", \"default\": %s", i ? ", " : "", param.name,
               is_text ? "\"" : "");
        if (value.kind == WICK_VALUE_DEFAULT)
            printf("null");
        else
            print_number(value);
        printf("%s, \"is_dtype\": %s}", is_text ? "\"" : "",
               param.kind == WICK_PARAM_DTYPE ? "true" : "false");
    }
    printf("],\n   \"signatures\": [");
    for (int i = 0; i < info.signature_count; i++) {
        const wick_signature_info signature = describe_signature(op, i);
        printf("%s\n    ", i ? "," : "");
        print_json_signature(&info, &signature);
    }
    printf("]}");
}

int list_command(int argc, char **argv) {
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool wants_json = false;
    while (next_flag(argc, argv, flags))
        wants_json = true;
    const char *file = NULL, *name = NULL;
    for (int i = optind; i < argc; i++) {
        const char **slot = is_file_argument(argv[i]) ? &file : &name;
        if (*slot)
            misuse("give at most one op and one file");
        *slot = argv[i];
    }
    subject opened;
    if (!open_subject(file, name, &opened))
        return EXIT_FAILURE;

    if (wants_json)
        printf("{\"version\": 1, \"ops\": [\n");
    const wick_op *op = opened.only ? opened.only : wick_module_op(opened.module, 0);
    const uint32_t targets = describe_signature(op, 0).targets;
    for (int i = 1; op; op = opened.only ? NULL : wick_module_op(opened.module, i++)) {
        if (wants_json && i > 1)
            printf(",\n");
        (wants_json ? print_json_op : opened.only ? print_detail : print_summary)(op);
    }
    if (wants_json) {
        printf("\n]}\n");
        return EXIT_SUCCESS;
    }
    printf("\nVariants: contiguous, strided. Targets: ");
    print_targets(targets, "", ", ");
    printf(".\n");
    return EXIT_SUCCESS;
}
