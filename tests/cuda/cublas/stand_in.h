/* What tests can ask the stand-in for cuBLASLt. */
#ifndef TESTS_CUDA_CUBLAS_STAND_IN_H
#define TESTS_CUDA_CUBLAS_STAND_IN_H

typedef struct stand_in_counters {
    _Atomic long handles, searches, products; /* so far */
    _Atomic long descriptors;                 /* not yet destroyed */
} stand_in_counters;

/* Look it up with dlsym. */
__attribute__((visibility("default"))) extern stand_in_counters stand_in_counted;

#endif
