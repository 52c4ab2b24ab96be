/* Errors that a kernel finds in its data, which the next wick_synchronize reports. Each stream
 * that needs one has a record. */
#ifndef WICK_SRC_CUDA_FAULT_H
#define WICK_SRC_CUDA_FAULT_H

#include <wick/fault.h>

#include "../plan.h"
#include "driver.h"

/* Sets the message from the four numbers that a kernel recorded, and returns the status. */
typedef wick_status wick_fault_reader(const wick_op *op, const int64_t *numbers);

/* For a planner's `plan`: allocates the record, if this is the first plan to need it. */
wick_status wick_fault_prepare(const wick_plan *plan);

wick_fault_target wick_fault_target_of(const wick_plan *plan, wick_fault_reader *read);

/* Waits for a stream, leaves the visit, and reports and clears any fault. */
wick_status wick_fault_collect(void *stream, const wick_visit *visit);

#endif
