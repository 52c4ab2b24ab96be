/* What NVRTC emits for C expressions and CUDA's math library, held to the host's results. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/emulator/machine.h"
#include "cuda/rig/compile.h"
#include "support/samples.h"

enum {
    SAMPLES = 4096,
    PAIRED_SPECIALS = 32,
    LIBRARY_ULP = 5 /* the most that CUDA allows any of these functions: f64 erfc */
};

static const char preamble[] =
    "typedef signed char s8; typedef unsigned char u8; typedef short s16;\n"
    "typedef unsigned short u16; typedef int s32; typedef unsigned u32; typedef long long s64;\n"
    "typedef unsigned long long u64; typedef float f32; typedef double f64;\n"
    "#define THROUGH(half, from, constraint) __device__ f32 through_##half(from x) { \\\n"
    "  u16 h; asm(\"cvt.rn.\" #half \".\" #from \" %0, %1;\" : \"=h\"(h) : constraint(x)); \\\n"
    "  f32 y; asm(\"cvt.f32.\" #half \" %0, %1;\" : \"=f\"(y) : \"h\"(h)); return y; }\n"
    "THROUGH(f16, f32, \"f\") THROUGH(f16, f64, \"d\") THROUGH(bf16, f32, \"f\")\n";

static const char kernel_form[] =
    KERNEL "case_%zu(const u64 *in, u64 *out) {\n"
           "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
           "  typedef %s T; typedef %s R;\n"
           "  T a = *(T *)&in[3 * i], b = *(T *)&in[3 * i + 1], c = *(T *)&in[3 * i + 2];\n"
           "  out[i] = 0; asm volatile(\"\" ::: \"memory\"); *(R *)&out[i] = (R)(%s);\n"
           "}\n";

#define SAME(from, to, expression) CASE(from, to, 0, #expression, expression)
#define LIKE(from, to, device, host) CASE(from, to, 0, #device, host)
#define NEAR(type, function, ...)                                                                  \
    CASE(type, type, LIBRARY_ULP, #function "(" #__VA_ARGS__ ")", function##l(__VA_ARGS__))

static const struct expression {
    const char *from, *to, *text;
    int ulp;
} expressions[] = {
#define CASE(from, to, ulp, text, host) {#from, #to, text, ulp},
#include "expressions.def"
#undef CASE
};

/* Rounds to a float of `digits` bits, whose smallest step is 2^least. */
static f64 nearest(f64 x, int digits, int least, f64 most) {
    int exponent = 0;
    frexp(x, &exponent);
    f64 step = ldexp(1, exponent - digits > least ? exponent - digits : least);
    f64 rounded = rint(x / step) * step;
    return fabs(rounded) > most ? rounded * INFINITY : rounded;
}

static u64 on_host(size_t index, const word *operands) {
    word result = {0};
#define CASE(from, to, ulp, text, host)                                                            \
    if (index-- == 0) {                                                                            \
        __attribute__((unused)) from a = operands[0].from, b = operands[1].from,                   \
                                     c = operands[2].from;                                         \
        result.to = (to)(host);                                                                    \
    }
#include "expressions.def"
    return result.u64;
}

/* PTX spells i32 as s32. */
static wick_dtype dtype_of(const char *type) {
    char name[4];
    snprintf(name, sizeof name, "%c%s", type[0] == 's' ? 'i' : type[0], type + 1);
    wick_dtype dtype;
    REQUIRE(wick_dtype_parse(name, &dtype) == WICK_OK);
    return dtype;
}

static bool agree(const struct expression *subject, u64 got, u64 expected) {
    wick_dtype output = dtype_of(subject->to);
    long double x = decode(output, got), y = decode(output, expected);
    if (isnan(x) || isnan(y))
        return isnan(x) && isnan(y);
    return (got > expected ? got - expected : expected - got) <= (u64)subject->ulp;
}

/* Pairs of the special values that matter most, then random values. */
static void choose_operands(const struct expression *subject, word (*operands)[3]) {
    wick_dtype input = dtype_of(subject->from);
    u64 specials[MAX_SPECIALS];
    size_t count = special_elements(input, specials);
    count = count < PAIRED_SPECIALS ? count : PAIRED_SPECIALS;
    random_state random = seeded(subject->text, 0);
    for (size_t i = 0; i < SAMPLES; i++) {
        for (size_t j = 0; j < 3; j++)
            operands[i][j].u64 = random_element(&random, input);
        if (i < count * count) {
            operands[i][0].u64 = specials[i % count];
            operands[i][1].u64 = specials[i / count];
        }
    }
}

static bool check_expression(CUmodule module, size_t index) {
    static word operands[SAMPLES][3];
    static u64 results[SAMPLES];
    const struct expression *subject = &expressions[index];
    choose_operands(subject, operands);
    char name[32];
    snprintf(name, sizeof name, "case_%zu", index);
    CUdeviceptr in = upload(operands, sizeof operands), out = upload(results, sizeof results);
    SUCCEED(run_kernel(find_function(module, name), SAMPLES / 128, 128, (void *[]){&in, &out}));
    download(results, out, sizeof results);
    for (size_t i = 0; i < SAMPLES; i++) {
        u64 expected = on_host(index, operands[i]);
        if (!agree(subject, results[i], expected)) {
            printf("%s %s of %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 " is %#" PRIx64
                   ", not %#" PRIx64 "\n",
                   subject->from, subject->text, operands[i][0].u64, operands[i][1].u64,
                   operands[i][2].u64, results[i], expected);
            return false;
        }
    }
    return true;
}

static void expressions_match_the_host(void) {
    char *source;
    size_t length;
    FILE *text = open_memstream(&source, &length);
    fputs(preamble, text);
    for (size_t i = 0; i < COUNT_OF(expressions); i++)
        fprintf(text, kernel_form, i, expressions[i].from, expressions[i].to, expressions[i].text);
    fclose(text);
    enter_device(0);
    CUmodule module = load_source(source);
    free(source);
    bool all_agree = true;
    for (size_t i = 0; i < COUNT_OF(expressions); i++)
        all_agree &= check_expression(module, i);
    REQUIRE(all_agree);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {{SCENARIO(expressions_match_the_host), .on_gpu_too = true},
                                         {0}};
    return run_scenarios(scenarios, argc, argv);
}
