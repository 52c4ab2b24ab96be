/* What libFuzzer and the replay of the corpus share. */
#ifndef TESTS_FUZZ_READER_H
#define TESTS_FUZZ_READER_H

#include <wick/files.h>

/* Reads every byte that a file hands out, so that a sanitizer sees any that it shouldn't have.
 * Returns how many tensors it gave, or -1 if it was refused. Aborts on a refusal with no message.
 */
long read_everything(wick_status opening, wick_file *file);

#endif
