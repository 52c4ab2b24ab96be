/* Checking an op on rows, or an indexed one: whole calls, over shapes, axes and strides. */
#ifndef TOOLS_CHECK_TENSORS_H
#define TOOLS_CHECK_TENSORS_H

#include "check.h"
#include "common/phrase.h"
#include "evaluate.h"

/* What one element of an output should be. */
typedef struct expectation {
    int output;
    size_t index; /* in row-major order */
    ball value;
} expectation;

/* One call of one signature, with its data on the host. */
typedef struct tensor_trial {
    wick_op_info info;
    wick_signature_info signature;
    const wick_definition *definition;
    const wick_range *ranges;
    phrase call;
    operand operands[WICK_MAX_OPERANDS]; /* an input that is left out has no dtype */

    expectation *expected;
    size_t expected_count, capacity;
    size_t longest_fold; /* in any call so far */
} tensor_trial;

/* calls.c */

/* Valid calls of an op, each as the words that follow its name, with $ for each input's dtype: its
 * examples, and then up to `count` that a search finds. The list ends with null. */
char **find_calls(const subject *opened, const wick_op *op, int count, uint64_t seed);

/* operands.c */

enum {
    STYLE_COUNT = 11 /* turns that it takes to go through every style of data */
};

/* Lays each operand out in some way, and fills the inputs with data in the style of this turn. */
void make_operands(tensor_trial *t, unsigned turn, uint64_t *state);
void free_operands(tensor_trial *t);

/* Fills the inputs that hold indices with numbers from 0 that are below a limit. */
void fill_indices(const tensor_trial *t, int64_t limit, uint64_t *state);

/* expect.c: what the two kinds share */

/* The call's value for a parameter, or else its default. */
wick_value value_of(const tensor_trial *t, int param);
ball param_ball(const tensor_trial *t, int param);

/* Reads a list parameter, and counts its entries. */
int list_of(const tensor_trial *t, int param, int64_t entries[PHRASE_LIST]);

/* The element of a view at these coordinates. */
ball element_ball(const wick_tensor *x, const int64_t *coordinates);

void coordinates_of(size_t index, int rank, const int64_t *shape, int64_t *coordinates);

/* The row to visit at a turn: the first, the last, and then all the others in a scattered order. */
size_t row_at(size_t turn, size_t rows);

void expect(tensor_trial *t, int output, size_t index, ball value);

/* rows.c: the shape that the inputs of an op on rows broadcast to. */
wick_tensor common_shape(const wick_definition *definition, const wick_tensor *inputs, int count);

/* indexed.c: the points of the loops times those of the window. It reads only the inputs' shapes.
 */
double count_visits(const tensor_trial *t);

/* Gives the call of an indexed op's backward op gradients of the full shape of its results. */
void widen_gradients(tensor_trial *t);

/* rows.c and indexed.c. Each expects whole rows until its evaluator has taken `budget` steps. */

void expect_rows(tensor_trial *t, size_t budget);

/* Returns false if the definition reads or writes out of range. To be sure of that, it `reads_all`.
 */
bool expect_elements(tensor_trial *t, size_t budget, bool reads_all);

#endif
