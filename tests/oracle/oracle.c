/* Finds an op's row in the oracle's tables. */
#include "oracle/oracle.h"

#include <string.h>

const oracle *oracle_at(size_t index) {
    const oracle *const tables[] = {arithmetic_oracles, function_oracles, NULL};
    for (const oracle *const *table = tables; *table; table++)
        for (const oracle *row = *table; row->name; row++)
            if (index-- == 0)
                return row;
    return NULL;
}

const oracle *find_oracle(const char *name) {
    for (size_t i = 0; oracle_at(i); i++)
        if (strcmp(oracle_at(i)->name, name) == 0)
            return oracle_at(i);
    return NULL;
}
