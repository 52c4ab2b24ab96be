/* Calls of attention, and their definition in long double. */
#ifndef TESTS_FAMILIES_ATTENTION_TRIAL_H
#define TESTS_FAMILIES_ATTENTION_TRIAL_H

#include "families/family.h"

typedef struct geometry {
    int64_t batch, key_heads, group, queries, keys, dim, value_dim;
} geometry;

/* A call whose operands have all four axes, though the mask's may be 1. */
typedef struct trial {
    wick_tensor q, k, v, mask, out;
    bool is_causal, may_round; /* to bf16, by its precision */
    double scale, softcap;     /* a scale of 0 is left out */
    int64_t window;            /* and so is this */
    wick_tensor sinks, lengths, lse;
} trial;

call call_of(const trial *t);
void check_trial(const trial *t);

/* Whether a query may see a key. */
bool sees(const trial *t, int64_t batch, int64_t head, int64_t query, int64_t key);

/* With operands from -1 to 1, and no options. */
trial make_trial(geometry g, wick_dtype dtype, wick_dtype cached, bool is_dense);

/* With any dtypes, layouts, mask, scale, softcap and precision. */
trial draw_trial(geometry g);

int64_t random_dim(void);

/* On CUDA a call is made once, and elsewhere in every way. */
void run_trial(const call *asked);

#endif
