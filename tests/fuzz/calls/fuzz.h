/* A seeded fuzzer of calls: any op, dtype, shape, strides and parameters, valid or not. */
#ifndef TESTS_FUZZ_CALLS_FUZZ_H
#define TESTS_FUZZ_CALLS_FUZZ_H

#include "common/element.h"
#include "common/phrase.h"
#include "common/view.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PICK(array) (array)[below(COUNT_OF(array))]

/* main.c */

unsigned below(size_t limit);
uint64_t random_bits(void);

/* The call in hand, and whatever else is known of it. */
extern phrase_text current;

/* Prints that too, and exits. */
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format, ...);

wick_op_info info_of(const wick_op *op);

/* A backward op is none, as it may sum. */
bool is_map(const wick_op *op);

/* sketch.c: what a call is, apart from its layouts and its data */

enum {
    LONGEST_VALUE = 96
};

typedef struct outline {
    int rank; /* -1 if the operand is left out */
    int64_t shape[WICK_MAX_RANK];
    const char *type; /* in place of the signature's dtype, or null */
} outline;

typedef struct sketch {
    const wick_op *op;
    int signature, input_count;
    outline inputs[WICK_MAX_OPERANDS], output; /* the output only where it cannot be inferred */
    char params[WICK_MAX_PARAMS][LONGEST_VALUE];
} sketch;

sketch new_sketch(const wick_op *op);
void change_sketch(sketch *s);
phrase_text spell_sketch(const sketch *s);

/* tensors.c: operands in blocks of exactly their size, for a sanitizer to guard */

typedef struct held {
    wick_tensor view;
    char *memory;
    size_t bytes;
} held;

/* These keep the view's dtype and shape. An operand that is left out stays so. */
held hold_row_major(wick_tensor view);
held hold_strided(wick_tensor view, bool may_repeat);

/* Any bits at all; or else small numbers, which sums and indices can take. */
void fill_held(const held *x, bool is_wild);
void copy_elements(const wick_tensor *from, const wick_tensor *to);

/* Fails unless they are the same, to within a share of the largest. */
void compare_elements(const wick_tensor *found, const wick_tensor *wanted, double tolerance);

/* Fails unless every byte is as it was when it was held; or every byte but the elements. */
void check_untouched(const held *x, bool but_elements);

/* spoil.c */

/* Makes a valid call one that must be refused, and says how; or returns null. */
const char *spoil(phrase *call);

/* ways.c: contexts, plans, packed weights, and allocations that fail */

void open_contexts(void);
void close_contexts(void);

typedef struct way {
    wick_target target;
    int threads;
    bool plans, packs;
} way;

way random_way(void);

/* Small operands can ask for much work, as when a gradient broadcasts to a widely padded result. */
bool is_affordable(const phrase *call);

wick_status call_in_way(way how, const phrase *call);

/* Calls with each allocation failing in turn, and then with none. Counts the failures. */
wick_status call_starved(way how, const phrase *call, size_t *failures);

/* trial.c */

typedef struct totals {
    size_t right, refused, spoilt, too_large, failed_allocations;
} totals;

/* Returns whether the call was valid. */
bool try_call(phrase_text words, totals *counted);

#endif
