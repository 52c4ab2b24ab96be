/* A trial: one call of a kernel on the machine under test, with images of its memory kept here. */
#ifndef TESTS_KERNELS_TRIAL_H
#define TESTS_KERNELS_TRIAL_H

#include "machine/choice.h"
#include "support/shapes.h"

typedef struct trial {
    const kernel *subject;
    const uint64_t *arguments; /* only the parameters among them are read */
    operand inputs[MAX_ARGUMENTS], output;
    bool in_place[MAX_ARGUMENTS]; /* the input is the output's buffer */
    bool at_end;                  /* buffers end at a guard page, rather than start at one */
    bool check_inputs;            /* fail if the call changed one */
} trial;

/* Uploads every image, calls, and downloads the output's. Fails the test on an error. */
void run_trial(const trial *attempt);

route plan_trial(const trial *attempt);

operand vector_operand(wick_dtype dtype, size_t count, void *image);

/* Calls a kernel on plain arrays. */
void run_contiguous(const kernel *subject, const uint64_t *arguments, void *const *inputs,
                    size_t count, void *output);

/* Fails unless the whole buffer, inside the view and outside it, has the expected bits. */
void check_image(const kernel *subject, const operand *output, const void *expected);

/* Prints the views of the latest trial, to go with a failure or a crash. */
void print_latest_trial(void);

/* Gives the machine its memory back. */
void release_buffers(void);

#endif
