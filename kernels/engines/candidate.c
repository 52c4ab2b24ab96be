#include "candidate.h"

#include <stdlib.h>

wick_status wick_read_candidate(const wick_plan *plan, int *candidate) {
    const char *text = getenv("WICK_CUDA_SCHEDULE");
    char *end = NULL;
    const long number = text && *text ? strtol(text, &end, 10) : -1;
    if (end && (*end || number < 0 || number > INT16_MAX))
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: WICK_CUDA_SCHEDULE is \"%s\", but must be a candidate's number",
                         plan->op->name, text);
    *candidate = (int)number;
    return WICK_OK;
}

wick_status wick_check_candidate(const wick_plan *plan, int candidate, int count) {
    if (candidate < count)
        return WICK_OK;
    return wick_fail(WICK_ERROR_ARGUMENT,
                     "%s: WICK_CUDA_SCHEDULE is %d, but this call's last candidate is %d",
                     plan->op->name, candidate, count - 1);
}
