/* Replays the corpus. A file whose name starts with "bad" must be refused, and any other must give
 * a tensor. Then each is read cut short at every length, and with each of its bytes changed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum {
    LONGEST = 1 << 14
};

static const wick_file_options options = {.size = sizeof options, .joining = WICK_JOIN_ALL};

/* From a block of exactly its size, so that a sanitizer sees a read past the end. */
static void read_copy(const uint8_t *data, size_t bytes) {
    void *copy = malloc(bytes + !bytes);
    wick_file *file;
    if (!copy)
        abort();
    const wick_status status =
        wick_file_open_memory(memcpy(copy, data, bytes), bytes, &options, &file);
    read_everything(status, file);
    free(copy);
}

static void read_damaged(const char *path) {
    static uint8_t data[LONGEST];
    FILE *stream = fopen(path, "rb");
    if (!stream)
        abort();
    const size_t bytes = fread(data, 1, sizeof data, stream);
    fclose(stream);
    for (size_t at = 0; at < bytes; at++) {
        const uint8_t old = data[at], changes[] = {0, 0x7f, 0xff, (uint8_t)(old + 1)};
        read_copy(data, at);
        for (size_t i = 0; i < sizeof changes; i++) {
            data[at] = changes[i];
            read_copy(data, bytes);
        }
        data[at] = old;
    }
}

int main(int argc, char **argv) {
    int failures = argc < 2;
    for (int i = 1; i < argc; i++) {
        wick_file *file;
        const wick_status status = wick_file_open(argv[i], &options, &file);
        const long tensors = read_everything(status, file);
        const bool is_bad = strncmp(basename(argv[i]), "bad", 3) == 0;
        if (is_bad ? tensors > 0 : tensors <= 0) {
            printf("%s %s\n", argv[i], is_bad ? "was read" : wick_error_message());
            failures++;
        }
        read_damaged(argv[i]);
    }
    return failures > 0;
}
