/* wick explain: plans a call that is described on the command line, and prints the plan. */
#include <limits.h>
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

static bool print_prose(const wick_plan *plan) {
    const size_t size = wick_plan_explain(plan, NULL, 0) + 1;
    char *text = allocate(size, 1);
    wick_plan_explain(plan, text, size);
    fputs(text, stdout);
    free(text);
    return true;
}

typedef struct listing {
    bool is_wanted;
    long only; /* kernels count from 1, and 0 is all of them */
    long count, total;
} listing;

static void forget_macros(const char *source) {
    static const char define[] = "\n#define ";
    for (const char *at = source; (at = strstr(at, define));) {
        at += sizeof define - 1;
        printf("#undef %.*s\n", (int)strcspn(at, "( \n"), at);
    }
}

/* So that several compile as one file, and each still compiles alone. A kernel whose name an
 * earlier one has taken gets its number after that. */
static void print_apart(const char *source, long number) {
    const char *start = source + strlen("// kernel "), *rest = strchr(source, '\n') + 1;
    char *name = text_of("%.*s", (int)strcspn(start, " "), start);
    printf("%.*s#ifndef __CUDACC_RTC__\n#include <stdint.h>\n#endif\n", (int)(rest - source),
           source);
    printf("#ifdef TAKEN_%s\n#define %s %s_%ld\n#endif\n", name, name, name, number);
    printf("namespace kernel_%ld {\n%s}\n", number, rest);
    forget_macros(source);
    printf("#undef %s\n#define TAKEN_%s\n", name, name);
    free(name);
}

static void count_source(void *state, const char *source) {
    (void)source;
    ((listing *)state)->total++;
}

static void print_source(void *state, const char *source) {
    listing *sources = state;
    if (++sources->count == sources->only || sources->total == 1)
        fputs(source, stdout);
    else if (sources->only == 0)
        print_apart(source, sources->count);
}

static bool print_sources(const wick_plan *plan, listing sources) {
    if (!succeeded(wick_plan_sources(plan, count_source, &sources)))
        return false;
    if (sources.only > sources.total)
        return complain("there is no kernel %ld, as the call has %ld", sources.only, sources.total);
    return succeeded(wick_plan_sources(plan, print_source, &sources));
}

static bool print_plan(const wick_context_options *options, phrase *call, listing sources) {
    wick_context *context = NULL;
    wick_plan *plan = NULL;
    const bool is_printed = succeeded(wick_context_create(options, &context)) &&
                            pack_inputs(context, call) &&
                            succeeded(wick_plan_create(context, call->op, &call->args, &plan)) &&
                            (sources.is_wanted ? print_sources(plan, sources) : print_prose(plan));
    wick_plan_destroy(plan);
    for (int i = 0; i < call->input_count; i++)
        wick_packed_release(&call->inputs[i]);
    wick_context_destroy(context);
    return is_printed;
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

static void move_to_gpu(phrase *call, wick_context_options *options, listing sources) {
    options->target = WICK_TARGET_BEST;
    if (!options->nominal_gpu && !wick_target_available(WICK_TARGET_CUDA))
        options->nominal_gpu = "sm_90";
    if (sources.is_wanted) /* a vendor's library has no source to show */
        options->matmul = WICK_PROVIDER_WICK;
    for (int i = 0; i < WICK_MAX_OPERANDS; i++)
        call->inputs[i].device.type = call->outputs[i].device.type = WICK_CUDA;
}

int explain_command(int argc, char **argv) {
    static const struct option flags[] = {{"out", required_argument, NULL, 'o'},
                                          {"target", required_argument, NULL, 't'},
                                          {"threads", required_argument, NULL, 'j'},
                                          {"gpu", required_argument, NULL, 'g'},
                                          {"source", no_argument, NULL, 's'},
                                          {"kernel", required_argument, NULL, 'k'},
                                          {0}};
    const char *outputs[WICK_MAX_OPERANDS];
    int output_count = 0;
    wick_context_options options = {.size = sizeof options};
    listing sources = {0};
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        if (flag == 'j')
            options.threads = (int)number_flag("--threads", 1, 1024);
        else if (flag == 't' && wick_target_parse(optarg, &options.target) != WICK_OK)
            misuse("%s", wick_error_message());
        else if (flag == 'g')
            options.nominal_gpu = optarg;
        else if (flag == 's' || flag == 'k')
            sources = (listing){true, .only = flag == 'k' ? number_flag("--kernel", 1, INT_MAX)
                                                          : sources.only};
        else if (flag == 'o' && output_count < WICK_MAX_OPERANDS)
            outputs[output_count++] = optarg;
    }
    if (options.target != WICK_TARGET_CUDA && (sources.is_wanted || options.nominal_gpu))
        misuse("--gpu, --source and --kernel need --target cuda");
    phrase call;
    if (!read_call(argv + optind, &call))
        return EXIT_FAILURE;
    for (int i = 0; i < output_count; i++) {
        char *word = text_of("--out=%s", outputs[i]);
        read_word(&call, word);
        free(word);
    }
    if (options.target == WICK_TARGET_CUDA)
        move_to_gpu(&call, &options, sources);
    const bool is_whole = finish_phrase(&call) || complain("%s", call.problem);
    return is_whole && print_plan(&options, &call, sources) ? EXIT_SUCCESS : EXIT_FAILURE;
}
