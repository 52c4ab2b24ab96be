/* What the plug-in of plain loops exports. It is compiled for the machine that built it, so it is
 * all data: the command can see whether this CPU will do before it runs any of the code. */
#ifndef BENCH_PEERS_PLUG_IN_H
#define BENCH_PEERS_PLUG_IN_H

#include "peers/loop.h"

/* The extensions that a compiler may use for such loops, or which imply the others that it may:
 * the macro that says so, and the name that the CPU is asked for. */
#if defined(__x86_64__)
#define BENCH_EXTENSIONS(X)                                                                        \
    X(__SSSE3__, "ssse3")                                                                          \
    X(__SSE4_2__, "sse4.2")                                                                        \
    X(__AVX__, "avx")                                                                              \
    X(__AVX2__, "avx2")                                                                            \
    X(__FMA__, "fma")                                                                              \
    X(__BMI2__, "bmi2")                                                                            \
    X(__AVX512F__, "avx512f")                                                                      \
    X(__AVX512BW__, "avx512bw")                                                                    \
    X(__AVX512VBMI__, "avx512vbmi")                                                                \
    X(__AVX512VBMI2__, "avx512vbmi2")                                                              \
    X(__AVX512VNNI__, "avx512vnni")                                                                \
    X(__AVX512VPOPCNTDQ__, "avx512vpopcntdq")
#elif defined(__aarch64__) && defined(__linux__)
#define BENCH_EXTENSIONS(X)                                                                        \
    X(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC, HWCAP_ASIMDHP)                                         \
    X(__ARM_FEATURE_SVE, HWCAP_SVE)
#else
#define BENCH_EXTENSIONS(X)
#endif

typedef struct bench_plug_in {
    const char *version; /* of Wick, since nothing here is a stable interface */
    const char *compiler;
    const char *const *extensions; /* each macro above, spelt out: "1" if it was defined */
    const bench_named_loop *loops;
} bench_plug_in;

#endif
