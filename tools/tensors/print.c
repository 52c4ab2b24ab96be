/* Printing names, sizes and tensors for people to read. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/element.h"
#include "tensors.h"

enum {
    MOST_ELEMENTS = 1000, /* a larger tensor is abridged */
    LINE_COLUMNS = 100
};

void print_text(const char *text, size_t length) {
    const size_t size = wick_file_escape(text, length, NULL, 0) + 1;
    char *escaped = allocate(size, 1);
    wick_file_escape(text, length, escaped, size);
    fputs(escaped, stdout);
    free(escaped);
}

void print_name(const char *name) {
    print_text(name, strlen(name));
}

short_text escape_name(const char *name) {
    short_text made;
    wick_file_escape(name, strlen(name), made.text, sizeof made.text);
    return made;
}

short_text format_shape(const wick_tensor *x) {
    short_text made = {"["};
    char *end = made.text + 1;
    for (int axis = 0; axis < x->rank; axis++)
        end += sprintf(end, "%s%" PRId64, axis ? ", " : "", x->shape[axis]);
    sprintf(end, "%s]", x->rank < 0 ? "..." : "");
    return made;
}

short_text format_bytes(size_t bytes) {
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB"};
    short_text made;
    double size = (double)bytes;
    int unit = 0;
    for (; size >= 999.95; unit++)
        size /= 1000;
    snprintf(made.text, sizeof made.text, "%.*f %s", unit > 0, size, units[unit]);
    return made;
}

short_text format_count(size_t count, const char *noun) {
    short_text made;
    char digits[24], *end = made.text;
    const int length = sprintf(digits, "%zu", count);
    for (int i = 0; i < length; i++)
        end += sprintf(end, "%s%c", i > 0 && (length - i) % 3 == 0 ? "," : "", digits[i]);
    if (noun)
        snprintf(end, sizeof made.text - (size_t)(end - made.text), " %s%s", noun,
                 count == 1 ? "" : "s");
    return made;
}

short_text format_number(wick_dtype dtype, const void *element) {
    const wick_exact value = load_element(dtype, element);
    short_text made;
    snprintf(made.text, sizeof made.text, "%s",
             dtype != WICK_BOOL ? format_element(dtype, value).text
             : value.u          ? "true"
                                : "false");
    if (!is_float(dtype) || !isfinite(value.f))
        return made;
    /* No fewer digits than it has before the point, lest 100 be 1e+02. */
    const long double size = fabsl(value.f);
    for (int digits = size >= 1 && size < 1e9 ? (int)log10l(size) + 1 : 1; digits <= 17; digits++) {
        snprintf(made.text, sizeof made.text, "%.*Lg", digits, value.f);
        if (rounded(dtype, (wick_exact){.f = strtold(made.text, NULL)}).f == value.f)
            break;
    }
    return made;
}

/* A tensor is walked twice: to find its widest element, and to print. */
typedef struct printer {
    const wick_tensor *x;
    int64_t edge; /* the positions shown at each end of an axis */
    bool is_printing;
    int width, column;
} printer;

static void emit(printer *page, int width, const char *text) {
    if (page->is_printing)
        page->column += printf("%*s", width, text);
}

static void separate(printer *page, int axis) {
    const int inner_axes = page->x->rank - 1 - axis;
    emit(page, 0, ",");
    if (inner_axes == 0 && page->column + page->width + page->x->rank + 2 <= LINE_COLUMNS) {
        emit(page, 0, " ");
        return;
    }
    emit(page, 0, inner_axes > 1 ? "\n\n" : "\n");
    page->column = 0;
    emit(page, axis + 1, "");
}

static void walk(printer *page, int axis, const char *data) {
    const wick_tensor *x = page->x;
    if (axis == x->rank) {
        const short_text number = format_number(x->dtype, data);
        const int width = (int)strlen(number.text);
        page->width = width > page->width ? width : page->width;
        emit(page, page->width, number.text);
        return;
    }
    const int64_t length = x->shape[axis];
    emit(page, 0, "[");
    for (int64_t i = 0; i < length; i++) {
        if (i > 0)
            separate(page, axis);
        if (i == page->edge && length - i > page->edge) {
            emit(page, 0, "...");
            i = length - page->edge - 1;
        } else {
            walk(page, axis + 1, data + i * x->strides[axis] * (int64_t)wick_dtype_size(x->dtype));
        }
    }
    emit(page, 0, "]");
}

static void print_elements(const wick_tensor *x, bool is_whole) {
    const int64_t count = wick_element_count(x);
    printer page = {x,
                    is_whole || count <= MOST_ELEMENTS ? INT64_MAX
                    : x->rank <= 3                     ? 3
                                                       : 1,
                    false, 0, 0};
    if (count == 0) {
        puts("[]");
        return;
    }
    walk(&page, 0, x->data);
    page.is_printing = true;
    walk(&page, 0, x->data);
    putchar('\n');
}

bool print_tensor(const char *name, const wick_tensor *x, bool is_whole) {
    wick_tensor decoded = {0};
    const bool is_plain =
        !x->format || succeeded(convert_to((element_type){.dtype = WICK_F32}, x, &decoded));
    if (is_plain) {
        print_name(name);
        printf(": %s %s\n", type_name(type_of(x)), format_shape(x).text);
        print_elements(x->format ? &decoded : x, is_whole);
    }
    free(decoded.data);
    return is_plain;
}
