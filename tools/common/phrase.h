/* Phrases: a call in words, as `wick explain` and the benchmark's cases give one. The first word is
 * the op. Each other is an input, a parameter as NAME=VALUE, or an output as --out=OPERAND:
 *
 *     conv2d f32:1x64x56x56:last f32:64x64x3x3:packed none padding=1,1
 *
 * An operand is DTYPE:SHAPE, where a format may stand for the dtype, and then any of these after
 * further colons: its strides, "last" (channels last), "t" (the last two axes swapped in memory),
 * a range of values as LOW..HIGH, "packed" and "cold". What follows epilogue=MAP is the map's. */
#ifndef TOOLS_COMMON_PHRASE_H
#define TOOLS_COMMON_PHRASE_H

#include <wick/leaf.h>
#include <wick/wick.h>

enum {
    PHRASE_LIST = 2 * WICK_MAX_RANK
};

/* What an operand's word says, beside its view. */
typedef struct phrase_traits {
    double low, high; /* equal if it gives no range */
    bool is_channels_last, is_packed, is_cold;
    bool is_even, is_shuffled; /* its values are evenly spaced; and then not in rising order */
} phrase_traits;

/* It points into itself, so it must not be copied. The tensors have no data. */
typedef struct phrase {
    const wick_module *module; /* where names are looked up before the built-in ones; may be null */
    const wick_op *op;
    wick_args args;
    wick_epilogue epilogue;
    int input_count, param_count; /* the op's own, and then its epilogue's */
    wick_tensor inputs[WICK_MAX_OPERANDS], outputs[WICK_MAX_OPERANDS];
    phrase_traits traits[WICK_MAX_OPERANDS]; /* of the inputs */
    wick_param params[WICK_MAX_PARAMS];
    char names[WICK_MAX_PARAMS][64];
    int64_t lists[WICK_MAX_PARAMS][PHRASE_LIST];
    char problem[256]; /* why a function below returned false */
    bool is_left_out;  /* the problem is only that this build lacks an op or a format */
} phrase;

void begin_phrase(phrase *call, const wick_module *module);
bool read_phrase_word(phrase *call, const char *word);

/* Infers the outputs, unless they were given. They are channels-last if the first input is. */
bool finish_phrase(phrase *call);

/* The largest size of any input that is below a limit; or else 1; or else 0. */
int64_t size_below(const phrase *call, int64_t limit);

/* Packs a weight for the phrase's op and parameters. */
wick_status pack_for_phrase(wick_context *context, const phrase *call, const wick_tensor *weight,
                            wick_tensor *packed);

typedef struct phrase_text {
    char text[512];
} phrase_text;

/* Adds as much as there is room for. */
__attribute__((format(printf, 2, 3))) void extend_phrase(phrase_text *words, const char *format,
                                                         ...);

/* Reads all of a phrase, and finishes it. */
bool read_phrase(phrase *call, const wick_module *module, phrase_text words);

/* The phrase for one signature of an op, from an example: the words after the op's name, with $ for
 * each input's dtype. */
phrase_text spell_example(const wick_op *op, const wick_dtype *dtypes, const char *example);

#endif
