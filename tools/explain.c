/* wick explain: plans a call that is described on the command line, and prints the plan. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/phrase.h"
#include "common/view.h"
#include "subject.h"

/* Replaces each input that is said to be packed by a packed weight of zeros. A GPU's would be no
 * more than a copy. */
static bool pack_inputs(wick_context *context, phrase *call) {
    bool is_sound = true;
    for (int i = 0; i < call->input_count && is_sound; i++) {
        wick_tensor weight = call->inputs[i];
        if (!call->traits[i].is_packed || weight.device.type != WICK_CPU)
            continue;
        const extent reach = extent_of(&weight);
        char *zeros = allocate(reach.bytes, 1);
        weight.data = zeros + reach.first;
        is_sound = succeeded(pack_for_phrase(context, call, &weight, &call->inputs[i]));
        free(zeros);
    }
    return is_sound;
}

static bool print_plan(const wick_context_options *options, phrase *call) {
    wick_context *context = NULL;
    wick_plan *plan = NULL;
    const bool is_planned = succeeded(wick_context_create(options, &context)) &&
                            pack_inputs(context, call) &&
                            succeeded(wick_plan_create(context, call->op, &call->args, &plan));
    if (is_planned) {
        const size_t size = wick_plan_explain(plan, NULL, 0) + 1;
        char *text = allocate(size, 1);
        wick_plan_explain(plan, text, size);
        fputs(text, stdout);
        free(text);
    }
    wick_plan_destroy(plan);
    for (int i = 0; i < call->input_count; i++)
        wick_packed_release(&call->inputs[i]);
    wick_context_destroy(context);
    return is_planned;
}

static bool is_file(const char *argument) {
    return is_file_argument(argument) && !strchr(argument, ':');
}

static void read_word(phrase *call, const char *word) {
    if (!read_phrase_word(call, word))
        misuse("%s", call->problem);
}

/* Reads the op and its arguments, from which a template file may stand anywhere. */
static bool read_call(char *const *arguments, phrase *call) {
    const char *file = NULL, *name = NULL;
    for (char *const *word = arguments; *word; word++) {
        file = is_file(*word) ? *word : file;
        name = name || is_file(*word) ? name : *word;
    }
    if (!name)
        misuse("give an op");
    subject opened;
    if (!open_subject(file, NULL, WICK_TARGET_BEST, &opened))
        return false;
    begin_phrase(call, opened.module);
    if (!read_phrase_word(call, name))
        return complain("%s", call->problem);
    for (char *const *word = arguments; *word; word++)
        if (!is_file(*word) && *word != name)
            read_word(call, *word);
    return true;
}

int explain_command(int argc, char **argv) {
    static const struct option flags[] = {{"out", required_argument, NULL, 'o'},
                                          {"target", required_argument, NULL, 't'},
                                          {"threads", required_argument, NULL, 'j'},
                                          {0}};
    const char *outputs[WICK_MAX_OPERANDS];
    int output_count = 0;
    wick_context_options options = {.size = sizeof options};
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        if (flag == 'j')
            options.threads = (int)number_flag("--threads", 1, 1024);
        else if (flag == 't' && wick_target_parse(optarg, &options.target) != WICK_OK)
            misuse("%s", wick_error_message());
        else if (flag == 'o' && output_count < WICK_MAX_OPERANDS)
            outputs[output_count++] = optarg;
    }
    phrase call;
    if (!read_call(argv + optind, &call))
        return EXIT_FAILURE;
    for (int i = 0; i < output_count; i++) {
        char *word = text_of("--out=%s", outputs[i]);
        read_word(&call, word);
        free(word);
    }
    if (options.target == WICK_TARGET_CUDA) {
        options.target = WICK_TARGET_BEST;
        for (int i = 0; i < WICK_MAX_OPERANDS; i++)
            call.inputs[i].device.type = call.outputs[i].device.type = WICK_CUDA;
    }
    const bool is_whole = finish_phrase(&call) || complain("%s", call.problem);
    return is_whole && print_plan(&options, &call) ? EXIT_SUCCESS : EXIT_FAILURE;
}
