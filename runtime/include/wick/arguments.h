/* The limits on a kernel's arguments, on a CPU and on CUDA alike. Programs don't need them. */
#ifndef WICK_ARGUMENTS_H
#define WICK_ARGUMENTS_H

#ifndef __CUDACC_RTC__
#include <stdint.h>
#endif

#include <wick/rank.h>

enum {
    WICK_MAX_OPERANDS = 16, /* inputs and outputs together */
    WICK_MAX_PARAMS = 16
};

/* A parameter, already in the type that the kernel computes with. */
typedef union wick_word {
    uint8_t u8;
    int8_t i8;
    uint16_t u16;
    int16_t i16;
    uint32_t u32;
    int32_t i32;
    uint64_t u64;
    int64_t i64;
    float f32;
    double f64;
} wick_word;

#endif
