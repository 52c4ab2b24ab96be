/* Runs a kernel on two rows that are more than 2^32 bytes apart, touching only a few pages. */
#include "kernels/suites.h"

#include "kernels/trial.h"
#include "support/check.h"
#include "support/samples.h"

enum {
    COLUMNS = 100,
    BAND_BYTES = 1024 /* each operand is a band of columns in one very wide matrix */
};

static const size_t FAR = (size_t)1 << 32;

static void try_pitch(const kernel *subject, char *matrix, size_t pitch) {
    random_state random = seeded(subject->label, pitch);
    uint64_t arguments[MAX_ARGUMENTS], data[MAX_ARGUMENTS + 1][2 * COLUMNS], expected[2 * COLUMNS];
    wick_tensor views[MAX_ARGUMENTS + 1];
    void *arrays[MAX_ARGUMENTS + 1];
    random_params(&random, subject, arguments);
    const int last = subject->input_count;
    for (int k = 0; k <= last; k++) {
        wick_dtype dtype = k < last ? subject->dtypes[k] : subject->output;
        size_t size = size_of(dtype);
        char *band = matrix + k * BAND_BYTES;
        views[k] = (wick_tensor){
            band, dtype, 2, tested.device, NULL, {2, COLUMNS}, {(int64_t)(pitch / size), 1}};
        arrays[k] = data[k];
        random_array(&random, dtype, data[k], 2 * COLUMNS);
        for (size_t row = 0; row < 2; row++)
            tested.upload(band + row * pitch, (char *)data[k] + row * COLUMNS * size,
                          COLUMNS * size);
    }
    run_contiguous(subject, arguments, arrays, 2 * COLUMNS, expected);

    wick_param params[MAX_ARGUMENTS];
    wick_args args = kernel_args(subject, views, &views[last], arguments, params);
    const outcome *result = tested.submit(subject->name, &args, (manner){.action = CALL});
    check(result->status == WICK_OK, "%s", result->message);
    size_t row_bytes = COLUMNS * size_of(subject->output);
    for (size_t row = 0; row < 2; row++)
        tested.download((char *)data[last] + row * row_bytes,
                        (char *)views[last].data + row * pitch, row_bytes);
    operand output = vector_operand(subject->output, 2 * COLUMNS, data[last]);
    check_image(subject, &output, expected);
}

void check_far_rows(const kernel *subject) {
    char *matrix = tested.allocate(FAR + MACHINE_GRAIN);
    /* Cut to 32 bits, either pitch would still be inside the matrix. One suits wide loads. */
    try_pitch(subject, matrix, FAR + 16 * BAND_BYTES);
    try_pitch(subject, matrix, FAR + 16 * BAND_BYTES + widest_size(subject));
    tested.release(matrix, FAR + MACHINE_GRAIN);
}
