/* libFuzzer's entry for an index of shards, which it writes beside them in SHARD_FOLDER. */
#include <stdio.h>
#include <stdlib.h>

#include "reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    static const char path[] = SHARD_FOLDER "/fuzzed.safetensors.index.json";
    FILE *index = fopen(path, "wb");
    if (!index || fwrite(data, 1, bytes, index) != bytes || fclose(index) != 0)
        abort();
    wick_file *file;
    const wick_status status = wick_file_open(path, NULL, &file);
    read_everything(status, file);
    return 0;
}
