/* Compiling templates into a loadable module, in a temporary folder. */
#ifndef TOOLS_COMPILE_H
#define TOOLS_COMPILE_H

#include "command.h"

typedef struct compile_job {
    char *const *files;
    int file_count;
    const char *name;           /* of the module; null for the first file's */
    const char *op;             /* the only one wanted, or null */
    const char *targets;        /* names, with commas between */
    const char *depfile_target; /* what the depfile says depends on the templates, or null */
} compile_job;

typedef struct compiled {
    char *folder, *module, *header, *depfile;
} compiled;

/* Complains if it fails. Either way, call discard_compiled afterwards: interruptions wait
 * for that. */
bool compile_module(const compile_job *job, compiled *result);
void discard_compiled(compiled *result);

/* Whether a list with commas holds a name. */
bool lists(const char *list, const char *name);

#endif
