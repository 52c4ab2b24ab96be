/* Filling a struct of function pointers from a shared library. */
#ifndef WICK_SRC_LIBRARY_H
#define WICK_SRC_LIBRARY_H

#include <dlfcn.h>
#include <string.h>

typedef struct wick_import {
    const char *name;
    void *slot; /* the function pointer to set */
} wick_import;

/* Returns the first name that the library lacks, or null. The list ends with a null name. */
static inline const char *wick_import_all(void *library, const wick_import *imports) {
    for (; imports->name; imports++) {
        void *address = dlsym(library, imports->name);
        if (!address)
            return imports->name;
        memcpy(imports->slot, &address, sizeof address);
    }
    return NULL;
}

#endif
