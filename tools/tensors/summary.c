/* What quantizing did to the size and the values. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "quantize.h"

typedef struct tally {
    size_t tensors, elements, before, after;
    double signal, noise;
    const change *first, *worst;
} tally;

/* The root of the mean squared error, over that of the elements. */
static double error_of(double noise, double signal) {
    return noise > 0 ? sqrt(noise / signal) : 0;
}

static void add(tally *sum, const change *tensor) {
    sum->first = sum->first ? sum->first : tensor;
    if (!sum->worst ||
        error_of(tensor->noise, tensor->signal) > error_of(sum->worst->noise, sum->worst->signal))
        sum->worst = tensor;
    sum->tensors++;
    sum->elements += (size_t)wick_element_count(&tensor->from.tensor);
    sum->before += tensor->from.bytes;
    sum->after += tensor->bytes;
    sum->signal += tensor->signal;
    sum->noise += tensor->noise;
}

static void print_row(const char *from, const char *to, const tally *sum) {
    printf("%-7s %-7s %7zu %9s %9s %6.2f ", from, to, sum->tensors, format_bytes(sum->before).text,
           format_bytes(sum->after).text,
           sum->elements ? 8.0 * (double)sum->after / (double)sum->elements : 0.0);
    if (sum->noise > 0)
        printf("%7.3f%%", 100 * error_of(sum->noise, sum->signal));
    else
        printf("%8s", "none");
}

static void print_group(const tally *group, const char *name) {
    const change *first = group->first;
    print_row(first->from.type, first->from.problem ? first->from.type : type_name(first->to),
              group);
    if (name) {
        fputs("  ", stdout);
        print_name(name);
    }
    if (!is_same_type(first->wanted, first->to))
        printf("  (rows don't fit %s's blocks of %d)", type_name(first->wanted),
               describe_format(first->wanted.format).block);
    putchar('\n');
}

static bool are_alike(const change *a, const change *b) {
    return strcmp(a->from.type, b->from.type) == 0 && is_same_type(a->to, b->to) &&
           is_same_type(a->wanted, b->wanted);
}

static void print_importance(const change *changes, size_t count) {
    const change *without = NULL;
    size_t encoded = 0, weighted = 0;
    for (const change *tensor = changes; tensor < changes + count; tensor++) {
        encoded += is_encoded(tensor);
        weighted += tensor->importance != NULL;
        without = !without && is_encoded(tensor) && !tensor->importance ? tensor : without;
    }
    printf("The importance matrix covers %s of %s", format_count(weighted, NULL).text,
           format_count(encoded, "quantized tensor").text);
    if (without) {
        fputs(", but not ", stdout);
        print_name(without->from.name);
        fputs(encoded - weighted > 1 ? " and others" : "", stdout);
    }
    puts(". These errors are not weighted by it");
}

void print_summary(const request *asked, const change *changes, size_t count) {
    const bool is_verbose = asked->is_verbose;
    tally *groups = allocate(count + 1, sizeof *groups), all = {0};
    size_t requantized = 0;
    for (const change *tensor = changes; tensor < changes + count; tensor++) {
        tally *group = is_verbose ? groups + (tensor - changes) : groups;
        while (group->first && !are_alike(group->first, tensor))
            group++;
        add(group, tensor);
        add(&all, tensor);
        requantized += tensor->from.tensor.format && tensor->to.format && tensor->noise > 0;
    }
    printf("%-7s %-7s %7s %9s %9s %6s %8s\n", "from", "to", "tensors", "before", "after", "bits",
           "error");
    for (const tally *group = groups; group->first; group++)
        print_group(group, is_verbose ? group->first->from.name : NULL);
    print_row("all", "", &all);
    putchar('\n');
    if (all.worst && all.noise > 0) {
        printf("The largest error is %.3f%%, in ",
               100 * error_of(all.worst->noise, all.worst->signal));
        print_name(all.worst->from.name);
        putchar('\n');
    }
    if (requantized > 0)
        printf("The input had %s quantized already, so these errors add to its own\n",
               format_count(requantized, "tensor").text);
    if (asked->importance)
        print_importance(changes, count);
    free(groups);
}
