/* Checking a backward op's formula against central differences of its forward op's. Both are
 * evaluated in long double, so this finds a wrong derivative whatever the dtypes. */
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "evaluate.h"

enum {
    ROW_LENGTH = 5,
    SAMPLES_FOR_A_POINT = 10
};

static const long double STEP = 0x1p-22L, LEAST_SIZE = 0x1p-12L, TOLERANCE = 1e-6L;
static const long double MOST_SIZE =
    0x1p40L; /* far above this, every step lands on a whole number */

/* One row of each input; for a map, one element. */
typedef struct point {
    wick_op_info info;
    wick_signature_info signature;
    const wick_slopes *slopes;
    size_t length;
    bool has_odd_params; /* which may leave it a slope of 0 and no derivative, as x / 0 does */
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

/* That of the signature's arithmetic, by which radii are measured. */
static long double epsilon_of(const point *p) {
    return p->signature.dtypes[p->info.input_count] == WICK_F64 ? 0x1p-52L : 0x1p-23L;
}

/* The sum of each result times its gradient, with one element of an input moved. */
static ball loss(point *p, int input, size_t column, long double step) {
    const long double kept = p->inputs[input][column].f;
    ball total = {{0}, 0};
    p->inputs[input][column].f += step;
    evaluator e = begin(p);
    for (int i = 0; i < p->slopes->results; i++) {
        for (size_t at = 0; at < (is_per_row(p, i) ? 1 : p->length); at++) {
            move_to_column(&e, at);
            const int root = p->slopes->definition->roots[p->info.output_count + i];
            const ball result = evaluate(&e, root);
            const long double weight = p->inputs[i][at].f;
            total.centre.f += weight * result.centre.f;
            total.radius +=
                fabsl(weight) * (result.radius + epsilon_of(p) * fabsl(result.centre.f));
        }
    }
    free_evaluator(&e);
    p->inputs[input][column].f = kept;
    return total;
}

/* Half of the points are from -4 to 4. The rest are of any size, or near the formula's constants.
 */
static wick_exact draw_value(const point *p, wick_dtype dtype, int turn, uint64_t *state) {
    const wick_definition *both = p->slopes->definition;
    const uint64_t bits = next_random(state);
    const long double unit = (long double)(bits >> 40) * 0x1p-23L - 1;
    if (!is_float(dtype))
        return (wick_exact){.u = bits % (dtype == WICK_BOOL ? 2 : 4)};
    if (turn % 4 == 3 && both->landmark_count > 0 && bits % 2) {
        const long double mark = near_landmark(both, dtype, state).f;
        if (fabsl(mark) < MOST_SIZE) /* the point is beside it, as it may be a kink */
            return (wick_exact){.f = mark * (1 + unit / 1024) + unit / 0x1p20L};
    }
    return (wick_exact){.f = turn % 4 == 1 ? ldexpl(unit, (int)(bits % 36) - 14) : 4 * unit};
}

static void draw_point(point *p, const wick_op *op, const wick_range *ranges, int turn,
                       uint64_t *state) {
    for (int i = 0; i < p->info.input_count; i++) {
        const wick_dtype dtype = p->signature.dtypes[i];
        for (size_t at = 0; at < p->length; at++) {
            const wick_exact value = draw_value(p, dtype, turn, state);
            const bool repeats = i < p->slopes->results && is_per_row(p, i) && at > 0;
            p->inputs[i][at] = repeats ? p->inputs[i][0] : confine(dtype, value, ranges[i], state);
        }
    }
    p->has_odd_params = turn % 3 == 2 && p->info.param_count > 0;
    for (int i = 0; i < p->info.param_count; i++) {
        const wick_dtype dtype = p->signature.param_dtypes[i];
        const wick_range range = ranges[p->info.input_count + i];
        const wick_value usual = describe_param(op, i).default_value;
        p->params[i] =
            exact_from_value(dtype, usual.kind == WICK_VALUE_DEFAULT ? wick_int(2) : usual);
        p->params[i] = p->has_odd_params && next_random(state) % 2
                           ? odd_param(p->slopes->definition, dtype, range, state)
                           : confine(dtype, p->params[i], range, state);
    }
}

/* Returns the error as a share of what is allowed; or NaN outside the domain, at a kink, and where
 * the differences cannot show the slope. */
static long double try_point(point *p, int output, size_t column, long double found[2]) {
    const int input = p->slopes->operands[output];
    const long double step = STEP * fmaxl(LEAST_SIZE, fabsl(p->inputs[input][column].f));
    const long double shorter = step / sqrtl(7); /* so that no period divides both */
    const ball middle = loss(p, input, column, 0), above = loss(p, input, column, step);
    const long double right = (above.centre.f - middle.centre.f) / step;
    const long double left = (middle.centre.f - loss(p, input, column, -step).centre.f) / step;
    const long double again =
        (loss(p, input, column, shorter).centre.f - loss(p, input, column, -shorter).centre.f) /
        (2 * shorter);
    evaluator e = begin(p);
    move_to_column(&e, column);
    const ball formula = evaluate(&e, p->slopes->definition->roots[output]);
    free_evaluator(&e);
    found[0] = formula.centre.f;
    found[1] = (left + right) / 2;

    /* Radii are rescaled: the losses are long doubles, and the formula's constants doubles. */
    const long double noise = 0x1p-60L * fmaxl(middle.radius, above.radius) / step / epsilon_of(p);
    const long double near = TOLERANCE * fabsl(found[1]);
    const bool is_smooth = fabsl(right - left) <= 1e3L * near + 4 * noise &&
                           fabsl(again - found[1]) <= (near + noise) / 2;
    const long double allowed =
        near + noise + 0x1p-50L * formula.radius / epsilon_of(p) + 0x1p-126L;
    if (!is_smooth || !isfinite(allowed) || (p->has_odd_params && isnan(found[0])))
        return NAN;
    return isnan(found[0]) ? INFINITY : fabsl(found[0] - found[1]) / allowed;
}

static void print_point(const point *p, const wick_op *op, int output, size_t column,
                        const long double found[2]) {
    printf("      at");
    for (int i = 0; i < p->info.input_count; i++)
        printf(" %s=%s", p->info.operand_names[i],
               format_wanted(p->signature.dtypes[i], p->inputs[i][column]).text);
    for (int i = 0; i < p->info.param_count; i++) {
        const wick_param_info param = describe_param(op, i);
        if (param.kind == WICK_PARAM_NUMBER)
            printf(" %s=%s", param.name,
                   format_element(p->signature.param_dtypes[i], p->params[i]).text);
    }
    printf("%s, %s is %.9Lg, but the slope is %.9Lg\n", p->length > 1 ? " in a row of 5" : "",
           p->info.operand_names[p->info.input_count + output], found[0], found[1]);
}

void check_slopes(checker *c, const wick_op *op) {
    const wick_op_notes *notes = notes_of(&c->opened, op);
    point p = {.info = describe_op(op), .slopes = notes->slopes};
    p.signature = describe_signature(op, p.slopes->signature);
    p.length = notes->signatures->evaluate ? 1 : ROW_LENGTH;
    const int points = (int)(c->samples / SAMPLES_FOR_A_POINT);
    uint64_t state = c->seed;
    long double found[2] = {0}, share = 0;
    int judged = 0, output = 0;
    size_t column = 0;
    for (int turn = 0; turn < points && !(share > 1); turn++) {
        draw_point(&p, op, notes->ranges, turn, &state);
        output = (int)(next_random(&state) % (uint64_t)p.info.output_count);
        column = next_random(&state) % p.length;
        share = try_point(&p, output, column, found);
        judged += !isnan(share);
    }
    const bool has_passed = judged >= points / 20 && !(share > 1);
    if (count_result(c, has_passed)) {
        print_heading(has_passed, "derivative");
        if (share > 1) {
            printf("it is not the slope of %s\n",
                   *p.info.forward ? p.info.forward : "the forward op");
            print_point(&p, op, output, column, found);
        } else if (has_passed) {
            printf("it matches finite differences at %d points\n", judged);
        } else {
            printf("too few points are smooth; give the forward op a range\n");
        }
    }
    if (has_passed && judged < points / 5)
        report_thin(c, "few points were smooth; give the forward op a range");
}
