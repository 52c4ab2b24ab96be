/* Recording an error in the data, for the next wick_synchronize. */
#include <wick/fault.h>

/* Only the first error is kept. */
WICK_INLINE void wick_record_fault(const wick_fault_target &target, int64_t a, int64_t b, int64_t c,
                                   int64_t d) {
    wick_fault_record *record = target.record;
    if (atomicExch(&record->is_claimed, 1u) != 0)
        return;
    record->op = target.op;
    record->read = target.read;
    record->numbers[0] = a;
    record->numbers[1] = b;
    record->numbers[2] = c;
    record->numbers[3] = d;
}
