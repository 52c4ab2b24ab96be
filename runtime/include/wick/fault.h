/* Where a CUDA kernel leaves an error that it finds in its data. Programs don't need this. */
#ifndef WICK_FAULT_H
#define WICK_FAULT_H

#ifndef __CUDACC_RTC__
#include <stdint.h>
#endif

/* `op` and `read` are the host's addresses, which a kernel only copies. */
typedef struct wick_fault_record {
    uint32_t is_claimed, unused; /* by the first thread to find an error, which fills in the rest */
    uint64_t op, read;
    int64_t numbers[4];
} wick_fault_record;

/* A kernel's argument. */
typedef struct wick_fault_target {
    wick_fault_record *record;
    uint64_t op, read;
} wick_fault_target;

#endif
