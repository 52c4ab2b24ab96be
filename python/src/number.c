/* Python's numbers, as parameters and as operands. */
#include "binding.h"

#include <wick/notes.h>

static const wick_float_format formats[] = {[WICK_F16] = {5, 10, false},
                                            [WICK_BF16] = {8, 7, false},
                                            [WICK_F8E4M3] = {4, 3, true},
                                            [WICK_F8E5M2] = {5, 2, false}};

bool is_number(PyObject *object) {
    /* NumPy's float64 is a float too, but it has a dtype of its own. */
    return PyLong_Check(object) || PyFloat_CheckExact(object) ||
           (PyFloat_Check(object) && !is_numpy(object));
}

/* Fails, with nothing raised, if 64 bits don't hold it. */
static bool read_integer(PyObject *integer, wick_value *value) {
    int overflow;
    *value = wick_int(PyLong_AsLongLongAndOverflow(integer, &overflow));
    if (overflow > 0)
        *value = wick_uint(PyLong_AsUnsignedLongLong(integer));
    const bool fits = overflow >= 0 && !PyErr_Occurred();
    PyErr_Clear();
    return fits;
}

bool read_value(PyObject *number, wick_value *value) {
    const bool is_whole = PyIndex_Check(number);
    PyObject *plain = is_whole ? PyNumber_Index(number) : NULL;
    PyErr_Clear(); /* an array of one float has __index__ too, which refuses */
    const bool is_exact = plain && read_integer(plain, value);
    Py_XDECREF(plain);
    if (is_exact)
        return true;
    *value = wick_float(PyFloat_AsDouble(number));
    if (PyErr_Occurred())
        return PyErr_ExceptionMatches(PyExc_TypeError) &&
               refuse("must be a number, not %s", Py_TYPE(number)->tp_name);
    /* Just below -2^63, rounding would bring an integer into range. */
    if (plain && value->as.f == -0x1p63)
        value->as.f = nextafter(value->as.f, -INFINITY);
    return true;
}

/* The number itself, or for a huge integer one that rounds in the same way to any dtype. */
static bool read_exactly(PyObject *number, long double *exact) {
    wick_value value;
    if (PyLong_Check(number) && read_integer(number, &value)) {
        *exact = value.kind == WICK_VALUE_INT ? (long double)value.as.i : (long double)value.as.u;
        return true;
    }
    *exact = PyFloat_AsDouble(number);
    if (PyErr_Occurred() || !PyLong_Check(number))
        return !PyErr_Occurred();
    PyObject *nearest = PyFloat_FromDouble((double)*exact);
    if (nearest && PyObject_RichCompareBool(number, nearest, Py_EQ) == 0)
        *exact = nextafterl(*exact, PyObject_RichCompareBool(number, nearest, Py_GT) ? INFINITY
                                                                                     : -INFINITY);
    Py_XDECREF(nearest);
    return !PyErr_Occurred();
}

static void store(uint64_t bits, wick_dtype dtype, wick_word *element) {
    switch (wick_dtype_size(dtype)) {
    case 1: element->u8 = (uint8_t)bits; break;
    case 2: element->u16 = (uint16_t)bits; break;
    case 4: element->u32 = (uint32_t)bits; break;
    default: element->u64 = bits;
    }
}

static bool to_integer(long double x, wick_dtype dtype, wick_word *element) {
    const bool is_signed = wick_dtype_name(dtype)[0] == 'i';
    const int bits = dtype == WICK_BOOL ? 1 : 8 * (int)wick_dtype_size(dtype) - is_signed;
    const long double limit = 2 * (long double)(UINT64_C(1) << (bits - 1));
    if (!(x < limit && x >= (is_signed ? -limit : 0)) || x != truncl(x))
        return false;
    store(x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x, dtype, element);
    return true;
}

/* Underflow is only rounding, but a finite number must not overflow or saturate. */
static bool to_float(long double x, wick_dtype dtype, wick_word *element) {
    if (dtype == WICK_F64) {
        element->f64 = (double)x;
        return true;
    }
    if (dtype == WICK_F32) {
        element->f32 = (float)x;
        return isfinite(element->f32) || !isfinite(x);
    }
    const wick_float_format format = formats[dtype];
    const uint64_t bits = wick_float_encode(x, format);
    const long double rounded = wick_float_decode(bits, format);
    store(bits, dtype, element);
    if (!isfinite(x))
        return !isfinite(rounded);
    return fabsl(x - rounded) <= ldexpl(0.5L, wick_last_place(x, format));
}

bool read_element(PyObject *number, wick_dtype dtype, wick_word *element) {
    long double x;
    element->u64 = 0;
    if (!read_exactly(number, &x))
        return PyErr_ExceptionMatches(PyExc_OverflowError) &&
               refuse("is too large for %s", wick_dtype_name(dtype));
    return (dtype >= WICK_F16 ? to_float : to_integer)(x, dtype, element) ||
           refuse("is %R, which does not fit %s", number, wick_dtype_name(dtype));
}

/* What the numbers are when no array settles it, as in where(cond, 1.0, 0): PyTorch's choice. */
static wick_dtype natural_dtype(const op_object *op, PyObject *const *objects,
                                const wick_dtype *known) {
    wick_dtype dtype = WICK_BOOL;
    for (int i = 0; i < op->info.input_count && dtype != WICK_F32; i++)
        if (known[i] == WICK_NO_DTYPE && objects[i] && !PyBool_Check(objects[i]))
            dtype = PyLong_Check(objects[i]) ? WICK_I64 : WICK_F32;
    return dtype;
}

/* How many operands, from the first, have no dtype yet or the one that a signature gives them. */
static int agreement(const wick_dtype *dtypes, const wick_dtype *known, int count) {
    int same = 0;
    while (same < count && (!known[same] || known[same] == dtypes[same]))
        same++;
    return same;
}

/* If no signature fits, the choice is one that makes the library blame an array, not the number. */
static wick_dtype dtype_for(const op_object *op, int input, const wick_dtype *known,
                            wick_dtype natural) {
    const int count = op->info.input_count + op->info.output_count;
    int first = 0;
    while (first < count - 1 && known[first] == WICK_NO_DTYPE)
        first++;
    wick_dtype chosen = known[first] ? known[first] : natural;
    for (int i = 0, best = 0; i < op->info.signature_count; i++) {
        const wick_dtype *dtypes = op->signatures[i].dtypes, dtype = dtypes[input];
        if (dtypes[first] != known[first])
            continue;
        const int preference = dtype == natural ? 2 : dtype == WICK_F32;
        const int score = 3 * agreement(dtypes, known, count) + preference;
        if (score > best)
            best = score, chosen = dtype;
    }
    return chosen;
}

void choose_number_dtypes(const op_object *op, PyObject *const *objects, wick_dtype *dtypes) {
    const wick_dtype natural = natural_dtype(op, objects, dtypes);
    for (int i = 0; i < op->info.input_count; i++)
        if (dtypes[i] == WICK_NO_DTYPE && objects[i])
            dtypes[i] = dtype_for(op, i, dtypes, natural);
}
