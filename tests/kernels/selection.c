/* Chooses the kernels that a run tests. */
#include "kernels/selection.h"

#include <fnmatch.h>
#include <limits.h>

#include "support/check.h"

static size_t gather(const char *pattern, kernel *kernels) {
    size_t count = 0;
    kernel found;
    for (kernel_walk walk = {.module = wick_builtins()}; next_kernel(&walk, &found);) {
        if (fnmatch(pattern, found.label, 0) != 0)
            continue;
        if (kernels)
            kernels[count] = found;
        count++;
    }
    return count;
}

selection select_matching(const char *pattern) {
    kernel *kernels = allocate_zeros(gather(pattern, NULL), sizeof *kernels);
    return (selection){kernels, gather(pattern, kernels)};
}

static void keep(selection *chosen, bool *kept) {
    size_t count = 0;
    for (size_t i = 0; i < chosen->count; i++)
        if (kept[i])
            chosen->kernels[count++] = chosen->kernels[i];
    chosen->count = count;
    free(kept);
}

/* How many kept kernels read and write each dtype. */
typedef struct usage {
    int reads[sizeof(dtype_set) * CHAR_BIT], writes[sizeof(dtype_set) * CHAR_BIT];
} usage;

static wick_dtype read_by(const kernel *subject) {
    return subject->input_count ? subject->dtypes[subject->input_count - 1] : subject->output;
}

static int uses(const usage *used, const kernel *subject) {
    return used->reads[read_by(subject)] + used->writes[subject->output];
}

static void count_use(usage *used, const kernel *subject) {
    used->reads[read_by(subject)]++;
    used->writes[subject->output]++;
}

void keep_cover(selection *chosen) {
    const kernel *kernels = chosen->kernels;
    bool *kept = allocate_zeros(chosen->count, sizeof *kept);
    usage used = {0}, converted = {0};
    for (size_t first = 0, end = 0; first < chosen->count; first = end) {
        size_t rarest = first;
        for (; end < chosen->count && kernels[end].op == kernels[first].op; end++) {
            const kernel *subject = &kernels[end];
            if (uses(&used, subject) < uses(&used, &kernels[rarest]))
                rarest = end;
            kept[end] = subject->oracle && subject->oracle->accuracy >= FUNCTION &&
                        subject->output == WICK_F32;
            /* Conversions pair each dtype with another, and so reach those that no other op has. */
            if (read_by(subject) != subject->output && subject->oracle &&
                subject->oracle->typing == CONVERSION &&
                (!converted.reads[read_by(subject)] || !converted.writes[subject->output])) {
                kept[end] = true;
                count_use(&converted, subject);
            }
        }
        kept[rarest] = true;
        count_use(&used, &kernels[rarest]);
    }
    keep(chosen, kept);
}

static bool same_sizes(const kernel *a, const kernel *b) {
    bool same = a->input_count == b->input_count && size_of(a->output) == size_of(b->output);
    for (int i = 0; same && i < a->input_count; i++)
        same = size_of(a->dtypes[i]) == size_of(b->dtypes[i]);
    return same;
}

void keep_each_size(selection *chosen) {
    bool *kept = allocate_zeros(chosen->count, sizeof *kept);
    for (size_t i = 0; i < chosen->count; i++) {
        kept[i] = true;
        for (size_t earlier = 0; kept[i] && earlier < i; earlier++)
            kept[i] = !same_sizes(&chosen->kernels[earlier], &chosen->kernels[i]);
    }
    keep(chosen, kept);
}

void keep_each_uniform_size(selection *chosen) {
    keep_each_size(chosen);
    bool *kept = allocate_zeros(chosen->count, sizeof *kept);
    for (size_t i = 0; i < chosen->count; i++) {
        const kernel *subject = &chosen->kernels[i];
        kept[i] = true;
        for (int k = 0; k < subject->input_count; k++)
            kept[i] &= size_of(subject->dtypes[k]) == size_of(subject->output);
    }
    keep(chosen, kept);
}
