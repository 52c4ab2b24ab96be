/* Whether two sets of times differ by more than their noise. */
#ifndef TOOLS_TRACE_VERDICT_H
#define TOOLS_TRACE_VERDICT_H

/* One thing's time in each run of a set. Start from all zeros. */
typedef struct sample {
    double count, sum, squares;
    double low, high; /* the quartiles within its last run, if that is a benchmark's; or else 0 */
} sample;

typedef enum verdict {
    VERDICT_NOISE,
    VERDICT_SMALL, /* real, but under the threshold */
    VERDICT_FASTER,
    VERDICT_SLOWER,
    VERDICT_UNKNOWN, /* there are too few runs to know the noise */
    VERDICT_NEW,
    VERDICT_GONE
} verdict;

/* Each is NaN if it is not known. The spread is the standard deviation between runs, or for a lone
 * benchmark half of the range between its quartiles. */
double mean_of(const sample *of);
double spread_of(const sample *of);

/* `threshold` is a share of the time before. */
verdict judge_change(const sample *before, const sample *after, double threshold);

#endif
