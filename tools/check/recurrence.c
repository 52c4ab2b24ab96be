/* What a recurrence should give: each lane's steps, one after another, with every state kept. */
#include <stdlib.h>
#include <string.h>

#include "walk.h"

enum {
    /* A visit that must be evaluated counts as so many of those that a kernel only runs. */
    EVALUATED_VISITS = 400
};

/* An element of a gradient, to which many steps and lanes may add. */
typedef struct sum {
    ball total;
    long double count, sizes;
} sum;

typedef struct lane {
    tensor_trial *t;
    walk *w;
    evaluator *e;
    const wick_recurring *recurring;
    size_t steps, size;
    ball *states; /* before each step, and after the last */
    sum *sums[WICK_MAX_OPERANDS];
} lane;

static size_t count_lanes(const walk *w, const wick_recurring *recurring) {
    size_t count = 1;
    for (int i = 0; i < w->indexing->loops->count; i++)
        count *= i == recurring->steps ? 1 : count_of(&w->loops[i]);
    return count;
}

double count_recurrence_visits(const walk *w, const evaluator *e) {
    const wick_recurring *recurring = e->definition->recurring;
    const double lanes = (double)count_lanes(w, recurring);
    const double each = (double)count_of(&w->loops[recurring->steps]) * (double)e->lengths[0];
    return each * (recurring->sources ? EVALUATED_VISITS * lanes : fmax(lanes, EVALUATED_VISITS));
}

static void move_to_lane(const lane *l, size_t number) {
    axes *steps = &l->w->loops[l->recurring->steps];
    steps->sizes[0] = 1;
    move_to(l->w->loops, l->w->indexing->loops->count, number);
    steps->sizes[0] = (int64_t)l->steps;
}

static void move_to_step(const lane *l, size_t step) {
    l->w->loops[l->recurring->steps].at[0] = (int64_t)step;
    l->w->rows[0] = l->states + step * l->size;
    move_to_row(l->e, step);
}

static void evaluate_row(const lane *l, int node, ball *row) {
    for (size_t i = 0; i < l->size; i++) {
        move_to_column(l->e, i);
        row[i] = evaluate(l->e, node);
    }
}

static bool has_row(const wick_slot_list *track) {
    for (int i = 0; i < track->count; i++)
        if (track->at[i] < 0)
            return true;
    return false;
}

/* The row-major index in an output of this lane, step and column. */
static size_t index_here(const lane *l, int output, size_t column) {
    const wick_slot_list *track = &l->recurring->tracks[output];
    const int *sources = l->recurring->sources;
    const axes row = {1, {(int64_t)l->size}, {(int64_t)column}};
    int64_t index = 0;
    for (int i = 0; i < track->count; i++) {
        const axes *loop = track->at[i] < 0 ? &row : &l->w->loops[track->at[i]];
        index = index_in(sources ? &l->w->slots[sources[output]][i] : loop, loop, index);
    }
    return (size_t)index;
}

static void give(const lane *l, int output, size_t column, ball value) {
    if (!l->recurring->sources) {
        expect(l->t, output, index_here(l, output, column), value);
    } else if (l->sums[output]) {
        sum *own = &l->sums[output][index_here(l, output, column)];
        own->total =
            (ball){{.f = own->total.centre.f + value.centre.f}, own->total.radius + value.radius};
        own->sizes += fabsl(value.centre.f) + value.radius;
        own->count++;
    }
}

static void give_step(const lane *l) {
    for (int output = 0; output < l->t->info.output_count; output++) {
        const bool is_in_row = has_row(&l->recurring->tracks[output]);
        for (size_t i = 0; output != l->recurring->carried && i < (is_in_row ? l->size : 1); i++) {
            move_to_column(l->e, i);
            give(l, output, i, evaluate(l->e, l->t->definition->roots[output]));
        }
    }
}

static void give_carried(const lane *l, const ball *row) {
    for (size_t i = 0; i < l->size; i++)
        give(l, l->recurring->carried, i, row[i]);
}

static void go_forward(const lane *l) {
    move_to_step(l, 0);
    evaluate_row(l, l->recurring->first, l->states);
    for (size_t step = 0; step < l->steps; step++) {
        move_to_step(l, step);
        evaluate_row(l, l->recurring->next, l->states + (step + 1) * l->size);
        if (!l->recurring->sources)
            give_step(l);
    }
}

/* Each step's gradient takes the place of the state after it, which is no longer needed. */
static void go_backward(const lane *l) {
    ball *gradient = l->w->rows[1] = l->states + (l->steps + 1) * l->size;
    evaluate_row(l, l->recurring->last_gradient, gradient);
    for (size_t step = l->steps; step-- > 0; l->w->rows[1] = gradient) {
        move_to_step(l, step);
        give_step(l);
        gradient = l->states + (step + 1) * l->size;
        evaluate_row(l, l->t->definition->roots[l->recurring->carried], gradient);
    }
    give_carried(l, gradient);
}

/* A kernel may add the terms in any order. */
static void expect_sums(const lane *l, int output) {
    const wick_tensor *x = &l->t->operands[l->t->info.input_count + output].view;
    const bool is_wide = x->dtype == WICK_F64;
    for (size_t i = 0; l->sums[output] && i < (size_t)wick_element_count(x); i++) {
        sum own = l->sums[output][i];
        if (own.count > 1)
            own.total.radius += own.sizes < (is_wide ? 0x1p1023L : 0x1p127L)
                                    ? own.count * (is_wide ? 0x1p-52L : 0x1p-23L) * own.sizes
                                    : INFINITY;
        expect(l->t, output, i, own.total);
    }
    free(l->sums[output]);
}

void expect_recurrence(tensor_trial *t, walk *w, evaluator *e, size_t budget) {
    const wick_recurring *recurring = t->definition->recurring;
    lane l = {t, w, e, recurring, count_of(&w->loops[recurring->steps]), .size = e->lengths[0]};
    const size_t lanes = count_lanes(w, recurring);
    l.states = allocate((l.steps + 2) * l.size, sizeof *l.states);
    for (int i = 0; recurring->sources && i < t->info.output_count; i++)
        if (t->operands[recurring->sources[i]].view.dtype)
            l.sums[i] = allocate((size_t)wick_element_count(&t->call.outputs[i]), sizeof(sum));
    for (size_t turn = 0; turn < lanes && (recurring->sources || e->steps < budget); turn++) {
        move_to_lane(&l, row_at(turn, lanes));
        go_forward(&l);
        if (recurring->sources)
            go_backward(&l);
        else
            give_carried(&l, l.states + l.steps * l.size);
    }
    for (int i = 0; i < t->info.output_count; i++)
        expect_sums(&l, i);
    free(l.states);
}
