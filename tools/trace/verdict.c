/* Welch's t-test, at 99% confidence. */
#include "verdict.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

double mean_of(const sample *of) {
    return of->count > 0 ? of->sum / of->count : (double)NAN;
}

double spread_of(const sample *of) {
    if (of->count > 1)
        return sqrt(fmax(0, of->squares - of->sum * mean_of(of)) / (of->count - 1));
    return of->high > 0 ? (of->high - of->low) / 2 : (double)NAN;
}

/* Student's two-sided quantile. Degrees of freedom are rounded down to a row of the table. */
static double critical_t(double freedom) {
    static const double rows[][2] = {{60, 2.660}, {30, 2.750}, {20, 2.845}, {15, 2.947},
                                     {10, 3.169}, {8, 3.355},  {6, 3.707},  {5, 4.032},
                                     {4, 4.604},  {3, 5.841},  {2, 9.925}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (freedom + 1e-6 >= rows[i][0])
            return rows[i][1];
    return 63.657;
}

static bool differs(const sample *a, const sample *b) {
    const double change = fabs(mean_of(b) - mean_of(a));
    if (a->count < 2 || b->count < 2)
        return change > spread_of(a) + spread_of(b);
    const double x = pow(spread_of(a), 2) / a->count, y = pow(spread_of(b), 2) / b->count;
    const double freedom = pow(x + y, 2) / (x * x / (a->count - 1) + y * y / (b->count - 1));
    return change > critical_t(freedom) * sqrt(x + y);
}

verdict judge_change(const sample *before, const sample *after, double threshold) {
    if (before->sum == 0 || after->sum == 0)
        return before->sum == after->sum ? VERDICT_NOISE
               : after->sum > 0          ? VERDICT_NEW
                                         : VERDICT_GONE;
    if (isnan(spread_of(before)) || isnan(spread_of(after)))
        return VERDICT_UNKNOWN;
    if (!differs(before, after))
        return VERDICT_NOISE;
    const double change = mean_of(after) / mean_of(before) - 1;
    return fabs(change) <= threshold ? VERDICT_SMALL : change > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
}
