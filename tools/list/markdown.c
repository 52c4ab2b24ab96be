/* wick list --markdown: the reference page of a module's ops and formats. */
#include <stdio.h>
#include <string.h>

#include "list.h"

static bool share_dtype(const wick_op *op, int a, int b) {
    for (int i = 0; i < describe_op(op).signature_count; i++)
        if (describe_signature(op, i).dtypes[a] != describe_signature(op, i).dtypes[b])
            return false;
    return true;
}

static unsigned dtypes_of(const wick_op *op, int operand) {
    unsigned dtypes = 0;
    for (int i = 0; i < describe_op(op).signature_count; i++)
        dtypes |= 1u << describe_signature(op, i).dtypes[operand];
    return dtypes;
}

/* The dtypes of each set of operands that always share one. */
static void print_operands(const wick_op *op) {
    const wick_op_info info = describe_op(op);
    const int count = info.input_count + info.output_count;
    unsigned printed = 0;
    for (int first = 0; first < count; first++) {
        if (printed >> first & 1)
            continue;
        for (int other = first; other < count; other++) {
            if (!share_dtype(op, first, other))
                continue;
            printf("%s%s", other > first ? ", " : first ? "<br>" : "", info.operand_names[other]);
            printed |= 1u << other;
        }
        putchar(':');
        print_dtypes(dtypes_of(op, first));
    }
}

/* Only what is declared, and only if that is about floats. */
static void print_bounds(const wick_op *op) {
    const char *before = "";
    for (int i = 0; i < describe_op(op).signature_count; i++) {
        const wick_signature_info signature = describe_signature(op, i);
        const unsigned dtypes = dtypes_with_bound(op, i, false);
        if (!dtypes || signature.ulp < 0 || dtypes < 1u << WICK_F16)
            continue;
        printf("%s", before);
        print_bound(op, &signature);
        if (dtypes != dtypes_of(op, telling_operand(op))) {
            printf(" in");
            print_dtypes(dtypes);
        }
        before = "<br>";
    }
}

static const char *cuda_support(const wick_op *op) {
    const int count = describe_op(op).signature_count;
    int supported = 0;
    for (int i = 0; i < count; i++)
        supported += (describe_signature(op, i).targets >> WICK_TARGET_CUDA & 1) != 0;
    return supported == count ? "yes" : supported ? "some dtypes" : "no";
}

static void print_cell(const char *text) {
    for (; *text; text++)
        printf("%s%c", strchr("|*<[\\", *text) ? "\\" : "", *text);
}

static void print_op(const wick_op *op) {
    printf("| `");
    print_call(op);
    printf("` | ");
    print_cell(describe_op(op).doc);
    printf(" | ");
    print_operands(op);
    printf(" | ");
    print_bounds(op);
    printf(" | %s |\n", cuda_support(op));
}

/* Compares the files that two sources name, without their lines. */
static int compare_files(const char *a, const char *b) {
    const size_t a_length = strcspn(a, ":"), b_length = strcspn(b, ":");
    const int order = strncmp(a, b, a_length < b_length ? a_length : b_length);
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

/* The source of an op in the first file after that of `last`, which may be null; or null. */
static const char *next_file(const subject *opened, const char *last) {
    const char *next = NULL;
    const wick_op *op;
    for (int i = 0; (op = next_op(opened, &i));) {
        const char *source = describe_op(op).source;
        if ((!last || compare_files(source, last) > 0) &&
            (!next || compare_files(source, next) < 0))
            next = source;
    }
    return next;
}

static void print_formats(const subject *opened) {
    const wick_format *format;
    if (next_format(opened, &(int){0}))
        printf("\n## Formats\n\n"
               "| Format | Holds | Block | Bytes | Bits a weight | GGUF type | Encoder | CUDA |\n"
               "|---|---|---|---|---|---|---|---|\n");
    for (int i = 0; (format = next_format(opened, &i));) {
        const wick_format_info info = describe_format(format);
        printf("| `%s` | ", info.name);
        print_cell(info.doc);
        printf(" | %d | %d | %g | ", info.block, info.block_bytes, bits_of(&info));
        if (info.gguf_type >= 0)
            printf("%d", info.gguf_type);
        printf(" | %s | %s |\n", info.has_encoder ? "yes" : "no",
               info.targets >> WICK_TARGET_CUDA & 1 ? "yes" : "no");
    }
}

static void print_checkpoints(const subject *opened) {
    wick_checkpoint_info info;
    if (next_checkpoint(opened, &(int){0}, &info))
        printf("\n## Checkpoints\n\n| Checkpoint | Is | Tensors | Formats |\n|---|---|---|---|\n");
    for (int i = 0; next_checkpoint(opened, &i, &info);) {
        printf("| `%s` | ", info.name);
        print_cell(info.doc);
        printf(" | ");
        print_parts(&info, "`");
        printf(" | ");
        print_names(info.formats, "`", ", ");
        printf(" |\n");
    }
}

void print_markdown_list(const subject *opened) {
    printf("# Ops\n\n"
           "`wick list --markdown` writes this page from the templates. Every op runs on every CPU "
           "target, with\nany strides; the last column says whether it runs on CUDA too. Where "
           "several operands vary in dtype,\n`wick list OP` gives the combinations. The bounds "
           "are those that an op declares.\n");
    const wick_op *op;
    for (const char *file = NULL; (file = next_file(opened, file));) {
        printf("\n## %.*s\n\n| Op | Gives | Dtypes | Bound | CUDA |\n|---|---|---|---|---|\n",
               (int)strcspn(file, ":"), file);
        for (int i = 0; (op = next_op(opened, &i));)
            if (compare_files(describe_op(op).source, file) == 0)
                print_op(op);
    }
    print_formats(opened);
    print_checkpoints(opened);
}
