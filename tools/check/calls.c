/* Finding valid calls of an op, by proposing some and asking wick_infer. Sizes are drawn from a
 * few, so that those which must be equal often are. A proposal that is accepted is the model for
 * later ones, which change one input of it, its sizes and its parameters. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensors.h"

#define PICK(search, array) (array)[below(search, COUNT_OF(array))]

enum {
    MAX_AXES = 5,
    SIZES = 7,          /* in a proposal: 1, half of the next, and then five more */
    PICKY_TRIES = 4000, /* after these, any valid call will do */
    MOST_TRIES = 100000,
    SHORT_SIZE = 12000,
    MOST_VISITS = 1000000, /* to the terms of an indexed op, in a call */
    LONG_SIZE = 40009      /* enough to be split among threads */
};

/* Which of a proposal's sizes each axis has. */
typedef struct pattern {
    struct input_pattern {
        int rank; /* -1 if the input is left out */
        int sizes[MAX_AXES];
    } inputs[WICK_MAX_OPERANDS];
} pattern;

/* What a call should have, so that the easiest kind is not the only one found. */
typedef struct wish {
    int64_t least, most; /* elements in the first input that is not a gradient */
    bool has_every_input;
    unsigned param_chance; /* in quarters */
} wish;

typedef struct search {
    const subject *opened;
    const wick_op *op;
    wick_op_info info;
    wick_signature_info signature;
    const wick_op_notes *notes;
    int gradients;      /* how many of the inputs, which come first, are those of a backward op */
    tensor_trial trial; /* the latest proposal, with no data */
    uint64_t state;
    pattern model;
    bool has_model;
} search;

static unsigned below(search *s, size_t limit) {
    return (unsigned)(next_random(&s->state) % limit);
}

static void draw_input(search *s, pattern *p, int input, const wish *wanted) {
    struct input_pattern *x = &p->inputs[input];
    const bool is_optional = s->info.optional_inputs >> input & 1;
    if (input > 0 && below(s, 3) == 0) { /* the last axes of an earlier one, or all of them */
        *x = p->inputs[below(s, (size_t)input)];
        const int dropped = x->rank > 0 && below(s, 2) ? (int)below(s, (size_t)x->rank) : 0;
        x->rank = x->rank > 0 ? x->rank - dropped : 0;
        memmove(x->sizes, x->sizes + dropped, (size_t)x->rank * sizeof *x->sizes);
    } else {
        x->rank = (int)below(s, MAX_AXES + 1);
        for (int axis = 0; axis < x->rank; axis++)
            x->sizes[axis] = (int)below(s, SIZES);
    }
    if (is_optional && !wanted->has_every_input && below(s, 2))
        x->rank = -1;
}

/* A recurrence's inputs would seldom fit together by chance. Each of its loops gets a size, and a
 * group up to two, of which an input may lack the first. */
static void fit_to_loops(search *s, pattern *p) {
    const wick_definition *definition = s->trial.definition;
    const int group_rank = (int)below(s, 3);
    int sizes[WICK_MAX_RANK + 3]; /* the group's, the state's own axis, and then the loops' */
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = (int)below(s, SIZES);
    for (int i = s->gradients; i < s->info.input_count; i++) {
        const wick_slot_list *track = &definition->recurring->input_tracks[i];
        struct input_pattern *x = &p->inputs[i];
        const bool is_given = x->rank >= 0;
        x->rank = is_given ? 0 : -1;
        for (int slot = 0; is_given && slot < track->count; slot++) {
            const bool is_group = definition->indexing->inputs[i].slots.at[slot] < 0;
            const int first = is_group ? below(s, 6) == 0 : 3 + track->at[slot];
            for (int at = first; at < (is_group ? group_rank : first + 1) && x->rank < MAX_AXES;
                 at++)
                x->sizes[x->rank++] = sizes[at];
        }
    }
}

static pattern draw_pattern(search *s, const wish *wanted) {
    pattern p = s->model;
    const bool is_fresh = !s->has_model || below(s, 2);
    const int changed = (int)below(s, 2 * (size_t)s->info.input_count);
    for (int i = 0; i < s->info.input_count; i++)
        if (is_fresh || i == changed)
            draw_input(s, &p, i, wanted);
    if (below(s, 8) == 0) /* many inputs would seldom broadcast together by chance */
        for (int i = 1; i < s->info.input_count; i++)
            p.inputs[i] = p.inputs[0];
    if (s->trial.definition->recurring)
        fit_to_loops(s, &p);
    for (int i = 0; i < s->gradients; i++) { /* it may be one value for each row */
        p.inputs[i] = p.inputs[s->gradients];
        if (s->trial.definition->indexing) /* a scalar, until the call is known to be valid */
            p.inputs[i].rank = 0;
        for (int axis = 0; axis < p.inputs[i].rank; axis++)
            p.inputs[i].sizes[axis] = below(s, 4) ? p.inputs[i].sizes[axis] : 0;
    }
    return p;
}

static void write_inputs(search *s, const pattern *p, const wish *wanted, FILE *words) {
    static const int64_t choices[] = {1, 2, 2,  3,  3,  3,  4,  5,   6,
                                      8, 9, 16, 17, 24, 33, 64, 100, 259};
    int64_t sizes[SIZES] = {1};
    for (int i = 1; i < SIZES; i++)
        sizes[i] = i == 2 ? 2 * sizes[1] : PICK(s, choices);
    if (wanted->least >= LONG_SIZE)
        sizes[SIZES - 1] = LONG_SIZE;
    for (const struct input_pattern *x = p->inputs; x < p->inputs + s->info.input_count; x++) {
        fputs(x->rank < 0 ? " none" : " $:", words);
        for (int axis = 0; axis < x->rank; axis++)
            fprintf(words, "%s%d", axis ? "x" : "", (int)sizes[x->sizes[axis]]);
    }
}

static bool is_always_float(const search *s, int param) {
    for (int i = 0; i < s->info.signature_count; i++)
        if (!is_float(describe_signature(s->op, i).param_dtypes[param]))
            return false;
    return true;
}

/* A small whole number suits any dtype, so others are given only where every kernel has a float. */
static void write_param(search *s, int index, const wick_param_info *param, FILE *words) {
    static const int integers[] = {-2, -1, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 7};
    const wick_value usual = param->default_value;
    const wick_dtype dtype = s->signature.param_dtypes[index];
    const wick_range range = s->notes->ranges[s->info.input_count + index];
    fprintf(words, " %s=", param->name);
    if (param->kind == WICK_PARAM_FLAG)
        fputs(below(s, 2) ? "true" : "false", words);
    else if (param->kind == WICK_PARAM_LIST)
        for (unsigned count = below(s, 2) ? 1 : 1 + below(s, 4), i = 0; i < count; i++)
            fprintf(words, "%s%d", i ? "," : "", PICK(s, integers));
    else {
        const bool is_fraction = usual.kind == WICK_VALUE_FLOAT && usual.as.f != floor(usual.as.f);
        const int whole = dtype == WICK_I64 ? PICK(s, integers) : 1 + (int)below(s, 3);
        wick_exact value =
            exact_from_value(dtype, wick_float(is_fraction ? usual.as.f * 0.75 : whole));
        if (below(s, 3) > 0 && is_always_float(s, index))
            value = odd_param(s->notes->signatures->definition, dtype, range, &s->state);
        fputs(format_element(dtype, confine(dtype, value, range, &s->state)).text, words);
    }
}

static void write_params(search *s, const wish *wanted, FILE *words) {
    for (int i = 0; i < s->info.param_count; i++) {
        const wick_param_info param = describe_param(s->op, i);
        const bool is_given =
            param.is_required || below(s, 4) < wanted->param_chance + is_always_float(s, i);
        if (is_given && param.kind != WICK_PARAM_DTYPE && param.kind != WICK_PARAM_EPILOGUE)
            write_param(s, i, &param, words);
    }
}

/* Whether a backward op's call is more than its definition says: the runtime would sum a result, or
 * line up a gradient that lacks some axes. */
static bool goes_beyond_definition(const search *s, const phrase *call, const wick_tensor *whole) {
    bool does = false;
    for (int i = 0; i < s->gradients; i++)
        does |= call->inputs[i].rank != whole->rank;
    for (int i = 0; s->gradients > 0 && i < s->info.output_count; i++)
        does |= wick_element_count(&call->outputs[i]) != wick_element_count(whole);
    return does;
}

/* Small inputs may broadcast, or be looped over, into far more work than they are. */
static bool grants(const search *s, const tensor_trial *t, const wish *wanted) {
    const phrase *call = &t->call;
    const wick_tensor *first = call->inputs + s->gradients;
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i].dtype ? wick_element_count(&call->inputs[i]) > wanted->most
                                  : wanted->has_every_input)
            return false;
    const int64_t results = wick_element_count(call->outputs);
    if (wick_element_count(first) < wanted->least || results == 0 || results > 4 * wanted->most)
        return false;
    if (t->definition->indexing)
        return count_visits(t) <= MOST_VISITS;
    const wick_tensor whole =
        common_shape(t->definition, first, s->info.input_count - s->gradients);
    return wick_element_count(&whole) <= 4 * wanted->most &&
           !goes_beyond_definition(s, call, &whole);
}

static char *propose(search *s, const wish *wanted) {
    char text[sizeof(phrase_text)] = "";
    FILE *words = fmemopen(text, sizeof text - 1, "w");
    if (!words)
        return NULL;
    const pattern p = draw_pattern(s, wanted);
    write_inputs(s, &p, wanted, words);
    write_params(s, wanted, words);
    fclose(words);
    tensor_trial *t = &s->trial;
    if (!read_phrase(&t->call, s->opened->module, spell_example(s->op, s->signature.dtypes, text)))
        return NULL;
    for (int i = 0; i < s->info.input_count; i++)
        t->operands[i].view = t->call.inputs[i];
    if (!grants(s, t, wanted))
        return NULL;
    s->model = p;
    s->has_model = true;
    return text_of("%s", text + 1);
}

static wish wish_for(search *s, int turn) {
    static const int64_t least[] = {40, 2000, 1, 300, 8, 5000, 40, 300};
    const bool is_long = turn % 16 == 15;
    return (wish){.least = is_long ? LONG_SIZE : least[(size_t)turn % COUNT_OF(least)],
                  .most = is_long ? 4 * LONG_SIZE : SHORT_SIZE,
                  .has_every_input = turn % 3 != 0,
                  .param_chance = 1 + below(s, 3)};
}

char **find_calls(const subject *opened, const wick_op *op, int count, uint64_t seed) {
    static const wish anything = {1, SHORT_SIZE, false, 1};
    const char *const *examples = notes_of(opened, op)->examples;
    search s = {opened,       op, describe_op(op), describe_signature(op, 0), notes_of(opened, op),
                .state = seed};
    s.trial = (tensor_trial){s.info, s.signature, s.notes->signatures->definition,
                             .ranges = s.notes->ranges};
    s.gradients = s.notes->slopes                ? s.notes->slopes->results
                  : s.trial.definition->indexing ? s.trial.definition->indexing->gradients
                                                 : 0;
    size_t found = 0;
    while (examples[found])
        found++;
    char **calls = allocate(found + (size_t)count + 1, sizeof *calls);
    for (size_t i = 0; i < found; i++)
        calls[i] = text_of("%s", examples[i]);
    for (int turn = 0; turn < count && (turn == 0 || s.has_model); turn++) {
        const wish wanted = wish_for(&s, turn);
        for (int tries = 0; tries < MOST_TRIES && !calls[found]; tries++)
            calls[found] = propose(&s, tries < PICKY_TRIES ? &wanted : &anything);
        found += calls[found] != NULL;
    }
    return calls;
}
