/* Exif is a TIFF directory in one of a JPEG's first segments. stb passes over it. */
#include "orientation.h"

#include <stdbool.h>
#include <string.h>

enum {
    START_OF_IMAGE = 0xffd8,
    START_OF_SCAN = 0xffda,
    EXIF_SEGMENT = 0xffe1,
    ORIENTATION_TAG = 0x112,
    ENTRY_BYTES = 12
};

typedef struct bytes {
    const unsigned char *data;
    size_t count;
    bool is_big_endian;
} bytes;

/* 0 if it lies past the end. */
static size_t number_at(bytes from, size_t offset, size_t width) {
    size_t number = 0;
    for (size_t i = 0; i < width && offset + width <= from.count; i++)
        number = number << 8 | from.data[offset + (from.is_big_endian ? i : width - 1 - i)];
    return number;
}

static size_t read_word(FILE *file) {
    unsigned char pair[2];
    return number_at((bytes){pair, fread(pair, 1, sizeof pair, file), true}, 0, sizeof pair);
}

static int find_orientation(bytes tiff) {
    const size_t directory = number_at(tiff, 4, 4);
    for (size_t i = 0; i < number_at(tiff, directory, 2); i++) {
        const size_t entry = directory + 2 + i * ENTRY_BYTES, value = number_at(tiff, entry + 8, 2);
        if (number_at(tiff, entry, 2) == ORIENTATION_TAG && value >= 1 && value <= 8)
            return (int)value;
    }
    return 1;
}

int read_orientation(FILE *file) {
    static const char exif[6] = "Exif";
    unsigned char segment[1 << 16];
    if (read_word(file) != START_OF_IMAGE)
        return 1;
    for (size_t marker; (marker = read_word(file)) > 0xff00 && marker != START_OF_SCAN;) {
        const size_t length = read_word(file); /* which counts its own two bytes */
        const size_t count = fread(segment, 1, length > 2 ? length - 2 : 0, file);
        if (marker == EXIF_SEGMENT && count > sizeof exif && !memcmp(segment, exif, sizeof exif))
            return find_orientation(
                (bytes){segment + sizeof exif, count - sizeof exif, segment[sizeof exif] == 'M'});
    }
    return 1;
}
