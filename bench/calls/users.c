/* The cases of a user's ops that are not maps, and of their formats. */
#include <stdio.h>
#include <string.h>

#include <wick/definition.h>

#include "calls/cases.h"
#include "common/element.h"
#include "maps/spec.h"
#include "messages.h"

/* A backward op's example is its forward op's, after a scalar for each gradient. This gives those
 * the shapes of the results, if the forward op has a name to find it by. */
static phrase_text with_full_gradients(const wick_module *module, const wick_op_info *info,
                                       const wick_dtype *dtypes, int gradients,
                                       const char *example) {
    static const char scalar[] = "$: ";
    phrase_text words = {""};
    const char *rest = example + (size_t)gradients * strlen(scalar);
    const wick_op *forward;
    phrase call;
    if (gradients > 0 && strncmp(example, scalar, strlen(scalar)) == 0 &&
        (wick_module_find(module, info->forward, &forward) == WICK_OK ||
         wick_find(info->forward, &forward) == WICK_OK) &&
        read_phrase(&call, module, spell_example(forward, dtypes + gradients, rest))) {
        for (const wick_tensor *y = call.outputs; y < call.outputs + call.args.output_count; y++) {
            if (!is_float(y->dtype))
                continue;
            extend_phrase(&words, "$:");
            for (int axis = 0; axis < y->rank; axis++)
                extend_phrase(&words, "%s%lld", axis ? "x" : "", (long long)y->shape[axis]);
            extend_phrase(&words, " ");
        }
        example = rest;
    }
    extend_phrase(&words, "%s", example);
    return words;
}

/* An op that is not indexed has an empty one. */
static const wick_indexing *indexing_of(const wick_op_notes *notes, int signature) {
    static const wick_indexing none = {0};
    const wick_definition *definition = notes->signatures[signature].definition;
    return definition && definition->indexing ? definition->indexing : &none;
}

/* The name is the op, the dtype and the first input's shape. */
static void add_example(bench_suite *suite, const bench_module *users, int index,
                        const char *example, const char *suffix) {
    const wick_op *op = wick_module_op(users->module, index);
    wick_op_info info = {.size = sizeof info};
    bench_choice choices[BENCH_MAX_CHOICES];
    wick_op_describe(op, &info);
    for (int i = 0, count = bench_main_signatures(op, choices); i < count; i++) {
        wick_signature_info signature = {.size = sizeof signature};
        char name[BENCH_NAME_BYTES];
        wick_op_signature(op, choices[i].signature, &signature);
        if (signature.dtypes[0] != choices[i].dtype)
            continue;
        const wick_indexing *indexing = indexing_of(&users->notes[index], choices[i].signature);
        const phrase_text words = with_full_gradients(users->module, &info, signature.dtypes,
                                                      indexing->gradients, example);
        const char *shape = words.text + strlen("$:");
        snprintf(name, sizeof name, "%s.%s.%.*s%s", info.name, wick_dtype_name(choices[i].dtype),
                 (int)strcspn(shape, " "), shape, suffix);
        bench_add_call(suite, "examples", name,
                       &(bench_call_spec){spell_example(op, signature.dtypes, words.text),
                                          .module = users->module,
                                          .index_inputs = indexing->index_inputs});
    }
}

static bool needs_examples(const wick_op *op, const wick_op_info *info) {
    bool has_axis = false;
    for (int i = 0; i < info->param_count; i++) {
        wick_param_info param = {.size = sizeof param};
        wick_op_param(op, i, &param);
        if (param.is_required)
            return true;
        has_axis |= strcmp(param.name, "axis") == 0 && param.kind == WICK_PARAM_LIST;
    }
    return !has_axis;
}

/* An op on rows can be timed with every input of one shape: in the cache, in memory, and down the
 * columns. */
static void add_rows(bench_suite *suite, const bench_module *users, int index, int inputs) {
    static const struct {
        const char *shape, *axis, *suffix;
    } ways[] = {{"16x1024", "-1", ""}, {"4096x4096", "-1", ""}, {"4096x4096", "0", ".columns"}};
    for (size_t way = 0; way < BENCH_COUNT(ways); way++) {
        phrase_text example = {""};
        for (int i = 0; i < inputs; i++)
            extend_phrase(&example, "$:%s ", ways[way].shape);
        extend_phrase(&example, "axis=%s", ways[way].axis);
        add_example(suite, users, index, example.text, ways[way].suffix);
    }
}

static void add_op(bench_suite *suite, const bench_module *users, int index) {
    const wick_op *op = wick_module_op(users->module, index);
    const char *const *examples = users->notes[index].examples;
    wick_op_info info = {.size = sizeof info};
    wick_op_describe(op, &info);
    for (int i = 0; examples[i]; i++) {
        char suffix[16] = "";
        if (examples[1])
            snprintf(suffix, sizeof suffix, ".%d", i + 1);
        add_example(suite, users, index, examples[i], suffix);
    }
    if (*examples || strcmp(info.kind, "map") == 0)
        return;
    if (needs_examples(op, &info))
        bench_complain("%s is not timed, as it has no examples to take shapes from", info.name);
    else
        add_rows(suite, users, index, info.input_count);
}

static void add_format(bench_suite *suite, const bench_module *users, const wick_format *format) {
    static const int row_counts[] = {1, 32, 512};
    wick_format_info info = {.size = sizeof info};
    wick_format_describe(format, &info);
    const int length = 4096 / info.block * info.block;
    for (size_t i = 0; i < BENCH_COUNT(row_counts); i++) {
        bench_call_spec spec = {.module = users->module};
        char name[BENCH_NAME_BYTES];
        snprintf(name, sizeof name, "linear.%s.%d", info.name, row_counts[i]);
        extend_phrase(&spec.words, "linear f32:%dx%d %s:4096x%d:packed%s --terms=%d", row_counts[i],
                      length, info.name, length, row_counts[i] == 1 ? ":cold" : "", length);
        bench_add_call(suite, "formats", name, &spec);
    }
}

void bench_add_users_calls(bench_suite *suite, const bench_module *users) {
    const wick_format *format;
    for (int i = 0; wick_module_op(users->module, i); i++)
        add_op(suite, users, i);
    for (int i = 0; (format = wick_module_format(users->module, i)); i++)
        add_format(suite, users, format);
}
