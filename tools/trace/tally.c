/* Lists of named counts. */
#include "tally.h"

#include <stdlib.h>
#include <string.h>

tally *tally_for(catalog *names, tallies *list, const char *name, size_t size, size_t most) {
    tally *found = look_up(names, list, name, strlen(name));
    if (!found && list->count >= most)
        found = look_up(names, list, name = OTHERS, strlen(OTHERS));
    if (found)
        return found;
    found = enter(names, list, name, strlen(name), size);
    *found = (tally){.name = lasting_text("%s", name), .next = list->first};
    list->count++;
    return list->first = found;
}

static int compare_costs(const void *a, const void *b) {
    const tally *x = *(tally *const *)a, *y = *(tally *const *)b;
    return x->seconds != y->seconds ? (x->seconds < y->seconds ? 1 : -1) : strcmp(x->name, y->name);
}

void sort_by_cost(tally **array, size_t count) {
    qsort(array, count, sizeof(tally *), compare_costs);
}

tally **by_cost(const tallies *list) {
    tally **sorted = lasting(list->count + 1, sizeof(tally *)), **end = sorted;
    for (tally *each = list->first; each; each = each->next)
        *end++ = each;
    sort_by_cost(sorted, list->count);
    return sorted;
}
