/* Checking a backward op's formula against central differences of its forward op's. Both are
 * evaluated in long double, so this finds a wrong derivative whatever the dtypes. */
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "evaluate.h"

enum {
    ROW_LENGTH = 5,
    POINTS = 200
};

static const long double STEP = 0x1p-20L, TOLERANCE = 1e-6L;

/* One row of each input; for a map, one element. */
typedef struct point {
    wick_op_info info;
    wick_signature_info signature;
    const wick_slopes *slopes;
    size_t length;
    wick_exact inputs[WICK_MAX_OPERANDS][ROW_LENGTH], params[WICK_MAX_PARAMS];
} point;

static ball read_leaf(evaluator *e, const wick_node *node) {
    const point *p = e->state;
    switch (node->kind) {
    case WICK_NODE_PARAM: return (ball){p->params[node->index], 0};
    case WICK_NODE_ELEMENT: return (ball){p->inputs[node->index][e->column], 0};
    case WICK_NODE_COLUMN: return (ball){{.u = e->column}, 0};
    default: return (ball){exact_from_value(node->dtype, wick_uint(e->length)), 0};
    }
}

static bool is_per_row(const point *p, int result) {
    const wick_definition *both = p->slopes->definition;
    return !(both->nodes[both->roots[p->info.output_count + result]].varies & WICK_BY_COLUMN);
}

static evaluator begin(point *p) {
    evaluator e = new_evaluator(p->slopes->definition, read_leaf, p);
    e.length = p->length;
    move_to_row(&e, 0);
    return e;
}

/* The sum of each result times its gradient, with one element of an input moved. */
static long double loss(point *p, int input, size_t column, long double step) {
    const long double kept = p->inputs[input][column].f;
    long double total = 0;
    p->inputs[input][column].f += step;
    evaluator e = begin(p);
    for (int i = 0; i < p->slopes->results; i++) {
        for (size_t at = 0; at < (is_per_row(p, i) ? 1 : p->length); at++) {
            move_to_column(&e, at);
            const int root = p->slopes->definition->roots[p->info.output_count + i];
            total += p->inputs[i][at].f * evaluate(&e, root).centre.f;
        }
    }
    free_evaluator(&e);
    p->inputs[input][column].f = kept;
    return total;
}

static void draw_point(point *p, const wick_range *ranges, uint64_t *state) {
    for (int i = 0; i < p->info.input_count; i++) {
        const wick_dtype dtype = p->signature.dtypes[i];
        for (size_t at = 0; at < p->length; at++) {
            const uint64_t bits = next_random(state);
            const wick_exact near = {.f = (long double)(bits >> 40) * 0x1p-21L - 4,
                                     .u = bits % (dtype == WICK_BOOL ? 2 : 4)};
            const bool repeats = i < p->slopes->results && is_per_row(p, i) && at > 0;
            p->inputs[i][at] = repeats ? p->inputs[i][0] : confine(dtype, near, ranges[i], state);
        }
    }
}

/* Returns the error as a share of what is allowed; or NaN outside the domain, and at a kink. */
static long double try_point(point *p, int output, size_t column, long double found[2]) {
    const int input = p->slopes->operands[output];
    const long double step = STEP * fmaxl(1, fabsl(p->inputs[input][column].f));
    const long double middle = loss(p, input, column, 0);
    const long double right = (loss(p, input, column, step) - middle) / step;
    const long double left = (middle - loss(p, input, column, -step)) / step;
    evaluator e = begin(p);
    move_to_column(&e, column);
    found[0] = evaluate(&e, p->slopes->definition->roots[output]).centre.f;
    found[1] = (left + right) / 2;
    free_evaluator(&e);
    const long double allowed =
        TOLERANCE * fabsl(found[1]) + 1e-17L * fabsl(middle) / step + 1e-10L;
    if (!(fabsl(right - left) <= 1e3L * allowed))
        return NAN;
    return isnan(found[0]) ? INFINITY : fabsl(found[0] - found[1]) / allowed;
}

static void print_point(const point *p, int output, size_t column, const long double found[2]) {
    printf("      at");
    for (int i = 0; i < p->info.input_count; i++)
        printf(" %s=%s", p->info.operand_names[i],
               format_wanted(p->signature.dtypes[i], p->inputs[i][column]).text);
    printf("%s, %s is %.9Lg, but the slope is %.9Lg\n", p->length > 1 ? " in a row of 5" : "",
           p->info.operand_names[p->info.input_count + output], found[0], found[1]);
}

void check_slopes(checker *c, const wick_op *op) {
    const wick_op_notes *notes = notes_of(&c->opened, op);
    point p = {.info = describe_op(op), .slopes = notes->slopes};
    p.signature = describe_signature(op, p.slopes->signature);
    p.length = notes->signatures->evaluate ? 1 : ROW_LENGTH;
    for (int i = 0; i < p.info.param_count; i++) {
        const wick_value usual = describe_param(op, i).default_value;
        p.params[i] = exact_from_value(p.signature.param_dtypes[i],
                                       usual.kind == WICK_VALUE_DEFAULT ? wick_int(2) : usual);
    }
    uint64_t state = c->seed;
    long double found[2] = {0}, share = 0;
    int judged = 0, output = 0;
    size_t column = 0;
    for (int turn = 0; turn < POINTS && !(share > 1); turn++) {
        draw_point(&p, notes->ranges, &state);
        output = turn % p.info.output_count;
        column = next_random(&state) % p.length;
        share = try_point(&p, output, column, found);
        judged += !isnan(share);
    }
    const bool has_passed = judged >= POINTS / 20 && !(share > 1);
    if (!count_result(c, has_passed))
        return;
    print_heading(has_passed, "derivative");
    if (share > 1) {
        printf("it is not the slope of %s\n", *p.info.forward ? p.info.forward : "the forward op");
        print_point(&p, output, column, found);
    } else if (has_passed) {
        printf("it matches finite differences at %d points\n", judged);
    } else {
        printf("too few points are smooth; give the forward op a range\n");
    }
}
