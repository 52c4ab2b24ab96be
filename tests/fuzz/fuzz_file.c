/* libFuzzer's entry for the reader of one FUZZED_TYPE. */
#include "reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    wick_file *file;
    const wick_file_options options = {
        .size = sizeof options, .type = FUZZED_TYPE, .joining = WICK_JOIN_ALL};
    const wick_status status = wick_file_open_memory(data, bytes, &options, &file);
    read_everything(status, file);
    return 0;
}
