/* Checking whole calls: each runs on every target, and is judged by the op's definition. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensors.h"

enum {
    SAMPLES_FOR_A_CALL = 400,
    STEPS_FOR_A_CALL = 2000,
    FEW_CALLS = 4
};

/* How one signature has done so far. */
typedef struct outcome {
    size_t calls;
    coverage
        seen; /* in which each call counts as one result, so that no large one outweighs the rest */
    double share;   /* of its bound, that the worst result has */
    char *evidence; /* lines about that result, or about whatever else went wrong */
} outcome;

/* The call as a phrase, with the strides that its operands were given. */
static void print_call(FILE *out, const tensor_trial *t, const char *words) {
    fprintf(out, "      in %s", t->info.name);
    for (int i = 0; i < t->info.input_count + t->info.output_count; i++) {
        const wick_tensor *x = &t->operands[i].view;
        fprintf(out, " %s%s", i < t->info.input_count ? "" : "--out=",
                x->dtype ? wick_dtype_name(x->dtype) : "none");
        for (int axis = 0; axis < x->rank; axis++)
            fprintf(out, "%c%" PRId64, axis ? 'x' : ':', x->shape[axis]);
        for (int axis = 0; !wick_is_contiguous(x) && axis < x->rank; axis++)
            fprintf(out, "%c%" PRId64, axis ? ',' : ':', x->strides[axis]);
    }
    const char *params = strchr(words, '=');
    while (params && *params != ' ')
        params--;
    fprintf(out, "%s\n", params ? params : "");
}

/* Keeps a finding if it is the worst so far. It takes over `text`. */
static void note(outcome *result, double share, const tensor_trial *t, const char *words,
                 char *text) {
    size_t size;
    if (share > result->share) {
        result->share = share;
        free(result->evidence);
        FILE *out = open_memstream(&result->evidence, &size);
        if (!out)
            exit(!complain("out of memory"));
        print_call(out, t, words);
        fprintf(out, "      %s\n", text);
        fclose(out);
    }
    free(text);
}

static char *describe_result(const tensor_trial *t, const runner *where, const expectation *due,
                             wick_exact got) {
    const int position = t->info.input_count + due->output;
    const wick_tensor *x = &t->operands[position].view;
    int64_t at[WICK_MAX_RANK];
    char place[WICK_MAX_RANK * 24] = "";
    coordinates_of(due->index, x->rank, x->shape, at);
    for (int axis = 0, length = 0; axis < x->rank; axis++)
        length += sprintf(place + length, "%s%" PRId64, axis ? ", " : "", at[axis]);
    return text_of("%s gives %s[%s]=%s for %s", wick_target_name(where->target),
                   t->info.operand_names[position], place, format_element(x->dtype, got).text,
                   format_wanted(x->dtype, due->value.centre).text);
}

static void judge_outputs(const tensor_trial *t, const runner *where, const char *words,
                          outcome *result) {
    const expectation *worst = NULL;
    wick_exact worst_value = {0};
    double most = result->share;
    const double weight = 1 / (double)t->expected_count;
    for (const expectation *due = t->expected; due < t->expected + t->expected_count; due++) {
        const wick_tensor *x = &t->operands[t->info.input_count + due->output].view;
        const wick_exact got = load_element(x->dtype, element_at(x, due->index));
        const ball value = due->value;
        result->seen.results += weight;
        if (is_float(x->dtype) ? isinf(value.radius) : value.radius > 0) {
            result->seen.left_out += weight;
            continue;
        }
        const error found =
            measure_error(&t->signature, x->dtype, got, value.centre, value.radius, false);
        result->seen.vague += found.is_vague ? weight : 0;
        result->seen.nans += is_float(x->dtype) && isnan(value.centre.f) ? weight : 0;
        if (found.share > most)
            most = found.share, worst = due, worst_value = got;
    }
    if (worst)
        note(result, most, t, words, describe_result(t, where, worst, worst_value));
}

static void try_call(const tensor_trial *t, const runner *where, const char *words, bool packs,
                     outcome *result) {
    const char *target = wick_target_name(where->target);
    wick_args args = t->call.args;
    args.input_count = (size_t)t->info.input_count;
    wick_status status = run_operands(where, t->call.op, &args, t->operands, packs);
    if (packs && (status == WICK_ERROR_UNSUPPORTED ||
                  status == WICK_ERROR_DTYPE)) /* only a product's weight can be packed */
        status = run_operands(where, t->call.op, &args, t->operands, false);
    if (status != WICK_OK) {
        note(result, INFINITY, t, words, text_of("on %s, %s", target, wick_error_message()));
        return;
    }
    judge_outputs(t, where, words, result);
    for (int i = t->info.input_count; i < t->info.input_count + t->info.output_count; i++)
        if (!clear_operand(&t->operands[i]))
            note(result, INFINITY, t, words,
                 text_of("%s writes outside %s", target, t->info.operand_names[i]));
}

/* Indices are tried below each size in turn, until every one is in range. */
static bool expect_outputs(tensor_trial *t, uint64_t *state) {
    const wick_indexing *indexing = t->definition->indexing;
    t->expected_count = 0;
    if (!indexing)
        expect_rows(t, STEPS_FOR_A_CALL);
    if (!indexing || !indexing->index_inputs)
        return !indexing || expect_elements(t, STEPS_FOR_A_CALL, false);
    for (int64_t limit = INT64_MAX; (limit = size_below(&t->call, limit)); t->expected_count = 0) {
        fill_indices(t, limit, state);
        if (expect_elements(t, STEPS_FOR_A_CALL, true))
            return true;
    }
    return false;
}

/* Winograd's way of rounding is not the definition's. */
static void keep_to_definition(phrase *call) {
    for (int i = 0; i < describe_op(call->op).param_count; i++) {
        size_t place = 0;
        if (strcmp(describe_param(call->op, i).name, "winograd") != 0)
            continue;
        while (place < call->args.param_count && strcmp(call->params[place].name, "winograd") != 0)
            place++;
        call->params[place] = (wick_param){"winograd", wick_int(0)};
        call->args.param_count += place == call->args.param_count;
    }
}

static outcome try_calls(const checker *c, tensor_trial *t, const wick_op *op, char *const *calls,
                         unsigned turn) {
    outcome result = {0};
    uint64_t state = c->seed + turn;
    size_t count = 0;
    while (calls[count])
        count++;
    for (size_t n = 0; count > 0 && (n < count || n < STYLE_COUNT); n++, turn++) {
        const char *words = calls[n % count];
        if (!read_phrase(&t->call, c->opened.module,
                         spell_example(op, t->signature.dtypes, words))) {
            free(result.evidence);
            result.evidence = text_of("      %s\n", t->call.problem);
            result.share = INFINITY;
            break;
        }
        keep_to_definition(&t->call);
        if (t->definition->indexing)
            widen_gradients(t);
        make_operands(t, turn, &state);
        const bool is_valid = expect_outputs(t, &state);
        for (int i = 0; is_valid && i < c->runner_count; i++)
            try_call(t, &c->runners[i], words, turn % 3 == 0, &result);
        result.calls += is_valid;
        free_operands(t);
    }
    return result;
}

static bool is_conclusive(const outcome *result) {
    return 3 * result->seen.left_out < 2 * result->seen.results;
}

static size_t count_distinct(char *const *calls) {
    size_t count = 0;
    for (char *const *each = calls; *each; each++) {
        char *const *first = calls;
        while (strcmp(*first, *each) != 0)
            first++;
        count += first == each;
    }
    return count;
}

static const char *why_calls_are_thin(const tensor_trial *t, char *const *calls, size_t sought,
                                      const outcome *result) {
    const size_t distinct = count_distinct(calls);
    if ((distinct < FEW_CALLS && distinct < sought) || 2 * result->calls < distinct)
        return "few valid calls were found; give the op examples";
    if (t->definition->fold_count > 0 && t->longest_fold < 2)
        return "no call had two terms to combine; give the op examples";
    return why_thin(&result->seen);
}

static void print_outcome(const tensor_trial *t, const outcome *result, bool has_passed) {
    print_heading(has_passed, format_dtypes(&t->info, t->signature.dtypes).text);
    if (isinf(result->share))
        printf("a wrong result");
    else if (result->calls == 0)
        printf("no valid call was found; give the op examples");
    else if (!is_conclusive(result))
        printf("too few results can be judged; give the op a range");
    else if (result->share == 0)
        printf("no error in %zu calls", result->calls);
    else
        printf("worst error in %zu calls: %.3g of the %s bound", result->calls, result->share,
               t->signature.ulp >= 0 ? "declared" : "derived");
    if (result->seen.left_out > 0)
        printf("; %.2g%% of results left out", 100 * result->seen.left_out / result->seen.results);
    printf("\n%s", has_passed || !result->evidence ? "" : result->evidence);
}

void check_tensor_op(checker *c, const wick_op *op) {
    const wick_op_notes *notes = notes_of(&c->opened, op);
    const size_t sought = c->samples / SAMPLES_FOR_A_CALL;
    char **calls = find_calls(&c->opened, op, (int)sought, c->seed);
    tensor_trial t = {.info = describe_op(op), .ranges = notes->ranges};
    for (int i = 0; i < t.info.signature_count; i++) {
        t.signature = describe_signature(op, i);
        t.definition = notes->signatures[i].definition;
        const outcome result = try_calls(c, &t, op, calls, (unsigned)i);
        const bool has_passed = is_conclusive(&result) && result.share <= 1;
        if (count_result(c, has_passed))
            print_outcome(&t, &result, has_passed);
        report_thin(c, has_passed ? why_calls_are_thin(&t, calls, sought, &result) : NULL);
        free(result.evidence);
    }
    for (char **words = calls; *words; words++)
        free(*words);
    free(calls);
    free(t.expected);
}
