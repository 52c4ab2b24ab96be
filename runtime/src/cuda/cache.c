/* The on-disk cache: a file for each kernel, holding a header, its key and its image. A file
 * appears whole, by renaming, so processes need no lock; one that is damaged fails its checksum. */
#include "cache.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cuda.h"

enum {
    LARGEST_IMAGE = 64 << 20
};

typedef struct header {
    char format[8];
    uint64_t key_bytes, image_bytes, checksum;
} header;

uint64_t wick_hash(uint64_t sum, const void *data, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof sum) {
        uint64_t word = 0;
        if (bytes - at >= sizeof word)
            memcpy(&word, (const char *)data + at, sizeof word);
        else
            memcpy(&word, (const char *)data + at, bytes - at);
        sum = ((sum ^ sum >> 32) + word + 1) * 0x9e3779b97f4a7c15u;
    }
    return sum;
}

static header describe(const char *key, const wick_image *image) {
    return (header){"wick 2\n", strlen(key), image->bytes, wick_hash(0, image->data, image->bytes)};
}

static bool entry_path(const char *key, char path[PATH_MAX]) {
    static const char *const places[][2] = {
        {"WICK_CACHE", ""}, {"XDG_CACHE_HOME", "/wick"}, {"HOME", "/.cache/wick"}};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const char *base = getenv(places[i][0]);
        if (base && *base)
            return snprintf(path, PATH_MAX, "%s%s/cuda/%016" PRIx64, base, places[i][1],
                            wick_hash(0, key, strlen(key))) < PATH_MAX;
    }
    return false;
}

static bool next_bytes_are(FILE *file, const char *text) {
    while (*text && getc(file) == (unsigned char)*text)
        text++;
    return !*text;
}

bool wick_cache_read(const char *key, wick_image *image) {
    char path[PATH_MAX];
    FILE *file = entry_path(key, path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    header found;
    bool is_sound = fread(&found, sizeof found, 1, file) == 1 &&
                    found.image_bytes <= LARGEST_IMAGE && next_bytes_are(file, key);
    image->bytes = is_sound ? (size_t)found.image_bytes : 0;
    image->data = calloc(image->bytes + 1, 1);
    is_sound = is_sound && image->data && fread(image->data, 1, image->bytes, file) == image->bytes;
    fclose(file);
    if (is_sound) {
        const header expected = describe(key, image);
        if (memcmp(&found, &expected, sizeof found) == 0)
            return true;
    }
    free(image->data);
    image->data = NULL;
    return false;
}

/* The entries are code, so only their owner may add to the folders. */
static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

void wick_cache_write(const char *key, const wick_image *image) {
    char path[PATH_MAX], partial[PATH_MAX + 8];
    if (!entry_path(key, path))
        return;
    make_folders(path);
    snprintf(partial, sizeof partial, "%s.XXXXXX", path);
    const int descriptor = mkstemp(partial);
    if (descriptor < 0)
        return;
    const header head = describe(key, image);
    FILE *file = fdopen(descriptor, "wb");
    bool is_whole = file && fwrite(&head, sizeof head, 1, file) == 1 && fputs(key, file) >= 0 &&
                    fwrite(image->data, 1, image->bytes, file) == image->bytes;
    is_whole &= (file ? fclose(file) : close(descriptor)) == 0;
    if (!is_whole || rename(partial, path) != 0)
        unlink(partial);
}
