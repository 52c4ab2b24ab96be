/* stb decodes a photo; Wick crops, scales and standardizes it. */
#include "photo.h"

#include <stdio.h>
#include <stdlib.h>

#include <stb/stb_image.h>

#include <resnet.wick.h>

#include "orientation.h"

static const double crop = 0.95; /* of the shorter side */
static const float centres[] = {0.485f, 0.456f, 0.406f}, spreads[] = {0.229f, 0.224f, 0.225f};

/* Averaging by a whole factor first keeps fine detail from aliasing. `memory` holds two squares. */
static wick_status scale(const wick_tensor *square, float *memory, const wick_tensor *out) {
    const int64_t side = square->shape[2], factor = side < RESNET_SIDE ? 1 : side / RESNET_SIDE;
    const wick_tensor floats = image_view(memory, WICK_F32, 3, side, side);
    const wick_tensor small =
        image_view(memory + 3 * side * side, WICK_F32, 3, side / factor, side / factor);
    const wick_tensor centre = image_view(centres, WICK_F32, 3, 1, 1);
    const wick_tensor spread = image_view(spreads, WICK_F32, 3, 1, 1);
    TRY(wick_cast(NULL, square, &floats));
    TRY(wick_avg_pool2d(NULL, &floats, wick_int(factor), &small, NULL));
    TRY(wick_upsample_bilinear2d(NULL, &small, wick_int(RESNET_SIDE), out, NULL));
    return resnet_standardize(NULL, out, &centre, &spread, out);
}

/* Each orientation is some of a transposition and two reversals, so no pixel has to move. */
static void turn_upright(const char *path, wick_tensor *image) {
    FILE *file = fopen(path, "rb");
    const int orientation = file ? read_orientation(file) : 1;
    if (file)
        fclose(file);
    if (orientation >= 5)
        wick_transpose(image, 2, 3, image);
    if (orientation == 3 || orientation == 4 || orientation >= 7)
        wick_reverse(image, 2, image);
    if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7)
        wick_reverse(image, 3, image);
}

wick_status read_photo(const char *path, float pixels[RESNET_SIDE * RESNET_SIDE * 3]) {
    int width, height;
    stbi_uc *bytes = stbi_load(path, &width, &height, NULL, 3);
    if (!bytes) {
        char message[512];
        snprintf(message, sizeof message, "cannot read the photo %s: %s", path,
                 stbi_failure_reason());
        wick_set_error_message(message);
        return WICK_ERROR_FILE;
    }
    const int64_t side = (int64_t)(crop * (width < height ? width : height) + 0.5);
    const wick_tensor out = image_view(pixels, WICK_F32, 3, RESNET_SIDE, RESNET_SIDE);
    wick_tensor square = image_view(bytes, WICK_U8, 3, height, width);
    turn_upright(path, &square);
    wick_narrow(&square, 2, (square.shape[2] - side) / 2, side, &square);
    wick_narrow(&square, 3, (square.shape[3] - side) / 2, side, &square);
    float *memory = malloc(2 * sizeof *memory * (size_t)wick_element_count(&square));
    const wick_status status = memory ? scale(&square, memory, &out) : need_memory(memory);
    free(memory);
    stbi_image_free(bytes);
    return status;
}
