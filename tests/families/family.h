/* What a family's tests are written with. docs/testing.md has an example.
 *
 * A test's tensors are ordinary views of this process's memory, so wick_transpose, wick_narrow and
 * the like work on them. A call copies their buffers to the machine under test, and back. */
#ifndef TESTS_FAMILIES_FAMILY_H
#define TESTS_FAMILIES_FAMILY_H

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "machine/choice.h"
#include "support/check.h"
#include "support/shapes.h"

/* Tests and cases */

/* Once in each family: the ops that it tests. A full run fails if one of them never ran. */
#define FAMILY_OPS(...) const char *const family_ops[] = {__VA_ARGS__, NULL}
extern const char *const family_ops[];

void add_test(const char *name, CMUnitTestFunction function);

/* Defines a test, which needs no list. */
#define TEST(name)                                                                                 \
    static void name(void **state __attribute__((unused)));                                        \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        add_test(#name, name);                                                                     \
    }                                                                                              \
    static void name(void **state __attribute__((unused)))

/* In place of cmocka's skip. */
void skip_test(void);

/* Skips the rest of a test below this effort. It is 100 on a real CPU or GPU, 25 in qemu and under
 * sanitizers, 10 in the CUDA emulator, 3 in Bochs, and 1000 under the label `slow`. */
void need_effort(int least);

typedef struct cases {
    size_t left, buffers;
} cases;

cases begin_cases(size_t count);
bool next_case(cases *loop);

/* Repeats its body `count` times, scaled by the effort. What a round allocates is freed after it.
 */
#define FOR_CASES(count) for (cases rounds = begin_cases(count); next_case(&rounds);)

/* All of `dtypes`; but in a selective build, those that it kept for the op's first operand. */
dtype_set built_dtypes(const char *name, dtype_set dtypes);

#define FOR_DTYPES(dtype, op, dtypes)                                                              \
    for (wick_dtype dtype = WICK_BOOL; (dtype) <= WICK_F8E5M2; (dtype)++)                          \
        if (is_in(dtype, built_dtypes(op, dtypes)))

/* Random choices, seeded by the test's name and the case's number */

extern random_state *const dice;

/* Both ends are included. */
int64_t between(int64_t least, int64_t most);

#define PICK(...)                                                                                  \
    ((const int64_t[]){__VA_ARGS__})[between(1, COUNT_OF(((const int64_t[]){__VA_ARGS__}))) - 1]

wick_dtype random_dtype(const char *op, dtype_set dtypes);

/* Tensors. Their buffers start out as junk, and last until the case or the test ends. */

#define SHAPE(...) ((shape){(int)COUNT_OF(((const int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define NO_AXES ((shape){0, {0}})

shape shape_of(wick_tensor x);
int64_t count_of(wick_tensor x);

/* Row-major, with nothing around it but a guard page at one end. */
wick_tensor dense_tensor(wick_dtype dtype, shape sizes);

/* In a random layout: permuted, reversed, stepped, padded and offset. */
wick_tensor strided_tensor(wick_dtype dtype, shape sizes);

/* The same, but strides may also be zero. It holds values as from fill_uniform(x, -1, 1), or if it
 * is of integers, from fill_any. */
wick_tensor random_input(wick_dtype dtype, shape sizes);

wick_tensor arranged_tensor(wick_dtype dtype, shape sizes, arrangement how);

/* Its first axis has a stride of over 2^31 elements and 2^32 bytes, so keep it to a size of 2, and
 * a call's far tensors to under 32 GiB. In Bochs this skips the test. */
wick_tensor far_tensor(wick_dtype dtype, shape sizes);

/* A dense tensor with the given elements: TENSOR(WICK_F32, SHAPE(2, 2), 1, 2, 3, NAN). */
#define TENSOR(dtype, sizes, ...) tensor_of(dtype, sizes, NUMBER_LIST(__VA_ARGS__))
#define NUMBER_LIST(...)                                                                           \
    (const long double[]){__VA_ARGS__}, COUNT_OF(((const long double[]){__VA_ARGS__}))
wick_tensor tensor_of(wick_dtype dtype, shape sizes, const long double *values, size_t count);

/* A dense copy, such as of an input that a call will overwrite. */
wick_tensor copy_of(wick_tensor x);

/* Zeroed memory that lasts as tensors do. Views of it, in any format, may be given to calls. */
void *scratch(size_t elements, size_t size);

/* Elements, by their index in row-major order. A value is stored as a cast would store it. */

uint64_t bits_at(wick_tensor x, int64_t index);
long double value_at(wick_tensor x, int64_t index);
void set_bits(wick_tensor x, int64_t index, uint64_t bits);
void set_value(wick_tensor x, int64_t index, long double value);

/* Every value, in row-major order, in scratch memory. */
long double *values_of(wick_tensor x);

/* The row-major index of a position: INDEX(x, n, c, i). */
#define INDEX(x, ...) index_of(x, (const int64_t[]){__VA_ARGS__})
int64_t index_of(wick_tensor x, const int64_t *position);
void position_of(wick_tensor x, int64_t index, int64_t *position);

/* Evenly from `least` to `most`, which integers include. */
void fill_uniform(wick_tensor x, long double least, long double most);

/* Values at every scale, with zeros, infinities, NaNs and the dtype's limits among them. */
void fill_any(wick_tensor x);

/* Calls */

/* Unused entries stay zero, and so does an optional input that is left out. */
typedef struct call {
    const char *op;
    wick_tensor inputs[8], outputs[8];
    wick_param params[12];
    const wick_tensor *list; /* if not null, the inputs are `list_count` of these instead */
    size_t list_count;
    bool packs; /* the second input goes through wick_pack first, on the machine */
    fusion epilogue;
} call;

#define LIST(...)                                                                                  \
    wick_list((int)COUNT_OF(((const int64_t[]){__VA_ARGS__})), (const int64_t[]){__VA_ARGS__})

/* Calls on 3 threads. Fails on an error, or if any byte outside the outputs' views changed. */
void run_call(const call *asked);

/* Also requires the same bits from 1, 2 and 8 threads, and from a plan with the caller's workspace.
 */
void run_every_way(const call *asked);

/* Requires that status, a message that names the op and has `words` (in which * matches anything),
 * and nothing written. After WICK_ERROR_DATA the outputs' views may have been. */
void check_refusal(wick_status status, const char *words, const call *asked);

/* What a plan for 3 threads would do. */
route route_of(const call *asked);

/* Makes the test's later products take one of their candidate schedules, and so a kernel that is
 * compiled for them however small they are. Only CUDA has those: elsewhere these skip the test. */
void use_schedule(int candidate);
void use_any_schedule(const call *asked);
int count_schedules(const call *asked);

/* RUN("topk", .inputs = {x}, .outputs = {values, indices}, .params = {{"k", wick_int(3)}}) */
#define RUN(...) run_call(&(call){.op = __VA_ARGS__})
#define RUN_EVERY_WAY(...) run_every_way(&(call){.op = __VA_ARGS__})
#define REFUSED(status, words, ...) check_refusal(status, words, &(call){.op = __VA_ARGS__})
#define ROUTE(...) route_of(&(call){.op = __VA_ARGS__})

/* Checks. A failure prints the case's number and the latest call. Any NaN matches any other. */

/* The element is `expected`, rounded once. The sign of a zero counts. */
void check_exact(wick_tensor x, int64_t index, long double expected);

/* The element is the rounding of a number within `bound` of `expected`. */
void check_close(wick_tensor x, int64_t index, long double expected, long double bound);

/* check_exact on every element: CHECK_VALUES(y, 1, 2, NAN). */
#define CHECK_VALUES(x, ...) check_values(x, NUMBER_LIST(__VA_ARGS__))
void check_values(wick_tensor x, const long double *expected, size_t count);

/* Here NaNs too must have the same bits. */
void check_same_bits(wick_tensor x, wick_tensor expected);

#endif
