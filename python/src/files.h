/* wick._files_core, which is an extension module of its own so that `import wick` doesn't load
 * jansson and libzip. Unless it says otherwise, a function that returns false or null has raised.
 */
#ifndef WICK_PYTHON_FILES_H
#define WICK_PYTHON_FILES_H

#include "binding.h"

#include <wick/files.h>

/* files.c */

extern const core_functions *core;

/* file_read.c */

extern PyTypeObject file_type;

/* file_write.c */

PyObject *write_file(PyObject *module, PyObject *values);

#endif
