/* wick list: ops with their dtypes, variants, targets and error bounds. */
#include "list.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void print_number(wick_value value) {
    if (value.kind == WICK_VALUE_INT) {
        printf("%" PRId64, value.as.i);
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "%.15g", value.as.f);
    printf("%.*g", strtod(text, NULL) == value.as.f ? 15 : 17, value.as.f);
}

void print_targets(uint32_t targets, const char *quote, const char *separator) {
    const char *before = "";
    for (wick_target target = WICK_TARGET_PORTABLE; wick_target_name(target); target++) {
        if (targets >> target & 1) {
            printf("%s%s%s%s", before, quote, wick_target_name(target), quote);
            before = separator;
        }
    }
}

static void print_default(const wick_param_info *param) {
    if (param->is_required)
        return;
    putchar('=');
    if (param->default_value.kind == WICK_VALUE_DEFAULT)
        printf("none");
    else if (param->kind == WICK_PARAM_FLAG)
        printf("%s", param->default_value.as.i ? "true" : "false");
    else
        print_number(param->default_value);
}

void print_call(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    const int positional = info.input_count - info.keyword_count;
    printf("%s(", info.name);
    for (int i = 0; i < positional; i++)
        printf("%s%s%s", i ? ", " : "", info.operand_names[i],
               info.optional_inputs >> i & 1 ? "=none" : "");
    printf("%s", info.takes_more ? "..." : "");
    for (int i = 0; i < info.param_count; i++) {
        const wick_param_info param = describe_param(op, i);
        printf("%s%s", i + info.input_count ? ", " : "", param.name);
        print_default(&param);
    }
    for (int i = positional; i < info.input_count; i++)
        printf("%s, %s=none", i == positional ? ", *" : "", info.operand_names[i]);
    putchar(')');
}

static bool is_map(const wick_op *op) {
    return strcmp(describe_op(op).kind, "map") == 0;
}

void print_bound(const wick_op *op, const wick_signature_info *signature) {
    if (signature->ulp < 0)
        printf("%s", is_map(op) ? "the default bound" : "no declared bound");
    else if (signature->ulp <= 0.5)
        printf("%s", signature->ulp == 0 ? "exact" : "correctly rounded");
    else
        printf("%g ULP", signature->ulp);
    if (signature->absolute > 0 && (signature->ulp >= 0 || is_map(op)))
        printf(" or %g", signature->absolute);
}

/* For a map, its last input, which is not a condition; or its output, if that is chosen. */
int telling_operand(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    if (!is_map(op) || info.input_count == 0)
        return 0;
    for (int i = 0; i < info.param_count; i++)
        if (describe_param(op, i).kind == WICK_PARAM_DTYPE)
            return info.input_count;
    return info.input_count - 1;
}

void print_dtypes(unsigned dtypes) {
    for (wick_dtype dtype = WICK_BOOL; wick_dtype_name(dtype); dtype++)
        if (dtypes >> dtype & 1)
            printf(" %s", wick_dtype_name(dtype));
}

unsigned dtypes_with_bound(const wick_op *op, int model, bool minds_lanes) {
    const wick_signature_info own = describe_signature(op, model);
    const int operand = telling_operand(op);
    unsigned dtypes = 0;
    for (int i = 0; i < describe_op(op).signature_count; i++) {
        const wick_signature_info other = describe_signature(op, i);
        if (other.ulp != own.ulp || other.absolute != own.absolute ||
            (minds_lanes && strcmp(other.lanewise, own.lanewise) != 0))
            continue;
        if (i < model)
            return 0;
        dtypes |= 1u << other.dtypes[operand];
    }
    return dtypes;
}

double bits_of(const wick_format_info *format) {
    return 8.0 * format->block_bytes / format->block;
}

static void print_head(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    print_call(op);
    for (int i = 0; i < info.output_count; i++)
        printf("%s%s", i ? ", " : " -> ", info.operand_names[info.input_count + i]);
    printf("\n    %s\n", info.doc[0] ? info.doc : "No description.");
}

static void end_signature(const wick_op *op, const wick_signature_info *signature) {
    print_bound(op, signature);
    if (signature->lanewise[0])
        printf("; one lane at a time: %s", signature->lanewise);
    putchar('\n');
}

/* Signatures grouped by bound. */
static void print_summary(const wick_op *op) {
    print_head(op);
    for (int i = 0; i < describe_op(op).signature_count; i++) {
        const wick_signature_info signature = describe_signature(op, i);
        const unsigned dtypes = dtypes_with_bound(op, i, true);
        if (!dtypes)
            continue;
        printf("   ");
        print_dtypes(dtypes);
        printf(": ");
        end_signature(op, &signature);
    }
}

static void print_detail(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    print_head(op);
    printf("    Of the kind '%s', from %s.\n\n", info.kind, info.source);
    for (int i = 0; i < info.signature_count; i++) {
        const wick_signature_info signature = describe_signature(op, i);
        printf("    %-27s ", format_dtypes(&info, signature.dtypes).text);
        end_signature(op, &signature);
    }
}

void print_names(const char *const *names, const char *quote, const char *separator) {
    for (const char *const *name = names; *name; name++)
        printf("%s%s%s%s", name > names ? separator : "", quote, *name, quote);
}

void print_parts(const wick_checkpoint_info *checkpoint, const char *quote) {
    for (int i = 0; i < checkpoint->part_count; i++) {
        printf("%s", i ? ", " : "");
        print_names(checkpoint->parts[i].names, quote, " or ");
        printf("%s", checkpoint->parts[i].is_optional ? " (optional)" : "");
    }
}

static void print_checkpoints(const subject *opened) {
    wick_checkpoint_info info;
    for (int i = 0; next_checkpoint(opened, &i, &info);) {
        printf("%s: a checkpoint of ", info.name);
        print_parts(&info, "");
        printf("\n    %s It is joined into ", info.doc[0] ? info.doc : "No description.");
        print_names(info.formats, "", " or ");
        printf(".\n");
    }
}

static void print_text_list(const subject *opened) {
    const wick_op *op;
    const wick_format *format;
    for (int i = 0; (op = next_op(opened, &i));)
        (opened->only ? print_detail : print_summary)(op);
    for (int i = 0; (format = next_format(opened, &i));) {
        const wick_format_info info = describe_format(format);
        printf("%s: a format of %d elements in %d bytes, or %g bits each%s\n    %s\n", info.name,
               info.block, info.block_bytes, bits_of(&info),
               info.has_encoder ? "" : ", with no encoder",
               info.doc[0] ? info.doc : "No description.");
    }
    print_checkpoints(opened);
    printf("\nVariants: contiguous, strided. Targets: ");
    print_targets(targets_of(opened), "", ", ");
    printf(".\n");
}

int list_command(int argc, char **argv) {
    static const struct option flags[] = {
        {"json", no_argument, NULL, 'j'}, {"markdown", no_argument, NULL, 'm'}, {0}};
    void (*print)(const subject *) = print_text_list;
    for (int flag; (flag = next_flag(argc, argv, flags));)
        print = flag == 'j' ? print_json_list : print_markdown_list;
    const char *file = NULL, *name = NULL;
    for (int i = optind; i < argc; i++) {
        const char **slot = is_file_argument(argv[i]) ? &file : &name;
        if (*slot)
            misuse("give at most one op and one file");
        *slot = argv[i];
    }
    subject opened;
    if (!open_subject(file, name, WICK_TARGET_BEST, &opened))
        return EXIT_FAILURE;
    print(&opened);
    return EXIT_SUCCESS;
}
