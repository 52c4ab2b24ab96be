/* Errors that a kernel finds in its data. It leaves them in a record: the call's own, if the call
 * waits to report them, or else its stream's, which wick_synchronize reads. */
#ifndef WICK_SRC_CUDA_FAULT_H
#define WICK_SRC_CUDA_FAULT_H

#include <wick/fault.h>

#include "../plan.h"
#include "driver.h"

/* Sets the message from the four numbers that a kernel recorded, and returns the status. */
typedef wick_status wick_fault_reader(const wick_op *op, const int64_t *numbers);

/* For the `run` of a plan that has set its `faults`. */
static inline wick_fault_target wick_fault_target_of(const wick_plan *plan, const wick_run *run,
                                                     wick_fault_reader *read) {
    return (wick_fault_target){(wick_fault_record *)(uintptr_t)run->fault_record,
                               (uintptr_t)plan->op, (uintptr_t)read};
}

/* The rest are for use during a visit. */

/* Runs a plan that may find faults, with the record that its context asks for. */
wick_status wick_fault_run(const wick_visit *visit, const wick_plan *plan, wick_run *run);

/* Each waits, for one stream or for all, and then reports the first fault and clears the rest. */
wick_status wick_fault_collect(const wick_visit *visit, void *stream);
wick_status wick_fault_collect_all(const wick_visit *visit);

#endif
