/* wick explain: plans a call that is described on the command line, and prints the plan. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "subject.h"

typedef struct described_call {
    const char *file;
    wick_tensor inputs[WICK_MAX_OPERANDS], outputs[WICK_MAX_OPERANDS];
    wick_param params[WICK_MAX_PARAMS];
    wick_args args;
} described_call;

/* Reads numbers with `separator` between them, up to a colon or the end. Returns how many. */
static int parse_list(const char *operand, const char **text, char separator, int64_t *numbers) {
    int count = 0;
    for (char *end; **text && **text != ':'; *text = end + (*end == separator)) {
        if (count == WICK_MAX_RANK)
            misuse("'%s' has more than %d axes", operand, WICK_MAX_RANK);
        numbers[count++] = strtoll(*text, &end, 10);
        if (end == *text || (*end && *end != separator && *end != ':'))
            misuse("cannot read the operand '%s'", operand);
    }
    *text += **text == ':';
    return count;
}

static wick_tensor parse_operand(const char *operand) {
    char name[16];
    const size_t length = strcspn(operand, ":");
    wick_dtype dtype;
    snprintf(name, sizeof name, "%.*s", (int)length, operand);
    if (wick_dtype_parse(name, &dtype) != WICK_OK)
        misuse("%s", wick_error_message());
    const char *rest = operand + length + (operand[length] == ':');
    int64_t shape[WICK_MAX_RANK];
    const int rank = parse_list(operand, &rest, 'x', shape);
    wick_tensor x = wick_view(NULL, dtype, rank, shape);
    if (*rest && (parse_list(operand, &rest, ',', x.strides) != rank || *rest))
        misuse("'%s' needs one stride for each axis", operand);
    return x;
}

static wick_param parse_param(char *argument) {
    char *text = strchr(argument, '='), *end;
    wick_dtype dtype;
    *text++ = '\0';
    if (wick_dtype_parse(text, &dtype) == WICK_OK)
        return (wick_param){argument, wick_dtype_value(dtype)};
    errno = 0;
    wick_value value =
        *text == '-' ? wick_int(strtoll(text, &end, 10)) : wick_uint(strtoull(text, &end, 10));
    if (*end || errno)
        value = wick_float(strtod(text, &end));
    if (*end || end == text)
        misuse("the value of %s, '%s', is neither a number nor a dtype", argument, text);
    return (wick_param){argument, value};
}

static void parse_argument(described_call *call, char *argument) {
    if (call->args.input_count == WICK_MAX_OPERANDS || call->args.param_count == WICK_MAX_PARAMS)
        misuse("there are too many arguments");
    if (is_file_argument(argument) && !strchr(argument, ':'))
        call->file = argument;
    else if (strchr(argument, '='))
        call->params[call->args.param_count++] = parse_param(argument);
    else
        call->inputs[call->args.input_count++] = parse_operand(argument);
}

static bool print_plan(wick_context *context, const wick_op *op, described_call *call) {
    if (call->args.output_count == 0) {
        if (!succeeded(wick_infer(op, &call->args, call->outputs)))
            return false;
        call->args.output_count = (size_t)describe_op(op).output_count;
    }
    wick_plan *plan;
    if (!succeeded(wick_plan_create(context, op, &call->args, &plan)))
        return false;
    const size_t size = wick_plan_explain(plan, NULL, 0) + 1;
    char *text = allocate(size, 1);
    wick_plan_explain(plan, text, size);
    fputs(text, stdout);
    free(text);
    wick_plan_destroy(plan);
    return true;
}

int explain_command(int argc, char **argv) {
    static const struct option flags[] = {{"out", required_argument, NULL, 'o'},
                                          {"target", required_argument, NULL, 't'},
                                          {"threads", required_argument, NULL, 'j'},
                                          {0}};
    described_call call = {0};
    call.args = (wick_args){.size = sizeof call.args,
                            .inputs = call.inputs,
                            .outputs = call.outputs,
                            .params = call.params};
    wick_context_options options = {.size = sizeof options};
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        if (flag == 'j')
            options.threads = (int)number_flag("--threads", 1, 1024);
        else if (flag == 't' && wick_target_parse(optarg, &options.target) != WICK_OK)
            misuse("%s", wick_error_message());
        else if (flag == 'o' && call.args.output_count < WICK_MAX_OPERANDS)
            call.outputs[call.args.output_count++] = parse_operand(optarg);
    }
    const char *name = NULL;
    for (int i = optind; i < argc; i++) {
        if (!name && !is_file_argument(argv[i]))
            name = argv[i];
        else
            parse_argument(&call, argv[i]);
    }
    if (!name)
        misuse("give an op");
    if (options.target == WICK_TARGET_CUDA) {
        options.target = WICK_TARGET_BEST;
        for (int i = 0; i < WICK_MAX_OPERANDS; i++)
            call.inputs[i].device.type = call.outputs[i].device.type = WICK_CUDA;
    }

    subject opened;
    wick_context *context = NULL;
    const bool is_done = open_subject(call.file, name, &opened) &&
                         succeeded(wick_context_create(&options, &context)) &&
                         print_plan(context, opened.only, &call);
    wick_context_destroy(context);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
