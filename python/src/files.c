/* wick._files_core: the extension module's functions and types. */
#include "files.h"

const core_functions *core;

static PyObject *type_of_path(PyObject *module, PyObject *values) {
    (void)module;
    const char *path;
    return PyArg_ParseTuple(values, "y", &path)
               ? Py_BuildValue("z", wick_file_type_name(wick_file_type_of_path(path)))
               : NULL;
}

static PyMethodDef functions[] = {
    {"type_of_path", type_of_path, METH_VARARGS, "The type that a path is written as, or None."},
    {"write", write_file, METH_VARARGS, "Writes a file, given its tensors and metadata."},
    {0}};

static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                                 .m_name = "wick._files_core",
                                 .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__files_core(void);

PyMODINIT_FUNC PyInit__files_core(void) {
    core = PyCapsule_Import(CORE_FUNCTIONS, 0);
    PyObject *module = core ? PyModule_Create(&definition) : NULL;
    if (module && PyModule_AddType(module, &file_type) != 0)
        Py_CLEAR(module);
    return module;
}
