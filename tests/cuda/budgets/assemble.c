/* NVRTC as a command. It prints the compiler's log.
 *
 *   cuda_assemble ARCHITECTURE SOURCE PTX CUBIN
 *   cuda_assemble                                  lists the architectures that it knows */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/rig/compile.h"

static void write_file(const char *path, const void *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

static void list_architectures(void) {
    int architectures[MOST_ARCHITECTURES];
    const int count = known_architectures(architectures);
    for (int i = 0; i < count; i++)
        printf("sm_%d\n", architectures[i]);
}

int main(int argc, char **argv) {
    if (argc == 1) {
        list_architectures();
        return 0;
    }
    REQUIRE(argc == 5);
    char *source = format_text("#include \"%s\"\n", argv[2]);
    const compiled made = try_to_compile(source, argv[1]);
    const bool is_compiled = made.cubin != NULL;
    fputs(made.log, stdout);
    if (is_compiled) {
        write_file(argv[3], made.ptx, strlen(made.ptx));
        write_file(argv[4], made.cubin, made.cubin_bytes);
    }
    release_compiled(made);
    free(source);
    return !is_compiled;
}
