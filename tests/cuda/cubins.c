/* Compiles built-in kernels to machine code, since PTX alone may hold bogus instructions, and
 * fails if a map spills registers. Batches that have passed are noted, and not compiled again.
 *
 *   cuda_cubins ARCHITECTURE PART PARTS NOTES_FOLDER STRIDE
 *
 * It takes each op's last kernel, and every STRIDEth before that. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <wick/abi.h>

#include "rig/compile.h"

enum {
    MOST_CODES = 8192,
    BATCH = 16 /* enough to hide NVRTC's start-up; larger ones gain nothing */
};

static const char *architecture, *notes_folder;

static int occurrences(const char *text, const char *word) {
    int count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

static bool reports_spills(const char *log) {
    return occurrences(log, " bytes spill stores") > occurrences(log, " 0 bytes spill stores");
}

/* Gives the reason to reject the source, or null. `log` is for the caller to free. */
static const char *objection(const char *source, int expected, bool may_spill, char **log) {
    const compiled made = try_to_compile(source, architecture);
    const bool is_compiled = made.cubin != NULL;
    REQUIRE(*log = strdup(made.log));
    release_compiled(made);
    if (!is_compiled)
        return "it does not compile";
    if (occurrences(*log, "Compiling entry function") != expected)
        return "the log does not account for every kernel";
    return !may_spill && reports_spills(*log) ? "registers are spilled" : NULL;
}

static void require_objection(const char *source, const char *expected) {
    char *log;
    const char *reason = objection(source, 1, false, &log);
    REQUIRE(reason && strstr(reason, expected));
    free(log);
}

static void catch_planted_faults(void) {
    require_objection(KERNEL "bogus() { asm volatile(\"bogus.b32;\"); }", "does not compile");
    require_objection(KERNEL "__launch_bounds__(1024) crowded(volatile float *x) {\n"
                             "  float held[100];\n"
                             "  _Pragma(\"unroll\") for (int i = 0; i < 100; i++) held[i] = x[i];\n"
                             "  _Pragma(\"unroll\") for (int i = 0; i < 100; i++) x[i] = held[i];\n"
                             "}",
                      "spilled");
}

static int kernel_count(const wick_signature *batch, int count) {
    int total = 0;
    for (int i = 0; i < count; i++)
        total += occurrences(batch[i].cuda->variants, " ") + 1;
    return total;
}

/* Each goes in a namespace, as the runtime compiles them apart and their helpers' names repeat. */
static char *batch_source(const wick_signature *batch, int count) {
    char *source;
    size_t length;
    FILE *text = open_memstream(&source, &length);
    fputs(batch->cuda->prelude, text);
    fputs(batch->cuda->skeleton, text);
    for (int i = 0; i < count; i++) {
        const wick_cuda_code *code = batch[i].cuda;
        fprintf(text, "namespace kernel_%d {\n%s", i, code->source);
        for (const char *variant = code->variants; *variant; variant += strspn(variant, " ")) {
            const int letters = (int)strcspn(variant, " ");
            fprintf(text, "WICK_%.*s(%s)\n", letters, variant, code->name);
            variant += letters;
        }
        fputs("}\n", text);
    }
    fclose(text);
    return source;
}

static char *note_path(const wick_signature *batch, int count) {
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        hash = hash * 31 + batch[i].cuda->hash;
    return format_text("%s/%s-%d-%016" PRIx64, notes_folder, architecture, compiler_version(),
                       hash);
}

static void print_complaints(char *log) {
    const char *previous = "";
    for (const char *line = strtok(log, "\n"); line; previous = line, line = strtok(NULL, "\n")) {
        if (reports_spills(line))
            printf("%s\n%s\n", previous, line);
        else if (strstr(line, "error") || strstr(line, "fatal"))
            puts(line);
    }
}

static bool compile_batch(const wick_op *op, const wick_signature *batch, int count) {
    char *log, *source = batch_source(batch, count);
    const char *reason = objection(source, kernel_count(batch, count), !op->is_elementwise, &log);
    if (reason) {
        printf("FAILED %s for %s: %s\n", op->name, architecture, reason);
        print_complaints(log);
    }
    free(source);
    free(log);
    return !reason;
}

static struct { int compiled, unchanged, failed; } kernels;

static void check_batch(const wick_op *op, const wick_signature *batch, int count) {
    char *path = note_path(batch, count);
    if (access(path, F_OK) == 0) {
        kernels.unchanged += kernel_count(batch, count);
    } else if (compile_batch(op, batch, count)) {
        kernels.compiled += kernel_count(batch, count);
        FILE *note = fopen(path, "w");
        REQUIRE(note && fclose(note) == 0);
    } else {
        kernels.failed += kernel_count(batch, count);
    }
    free(path);
}

/* Copies those of an op's signatures whose code no earlier one has had, and counts them. */
static int take_new_codes(const wick_op *op, long stride, wick_signature *taken) {
    static const wick_cuda_code *seen[MOST_CODES];
    static int seen_count;
    int count = 0;
    for (long i = op->signature_count - 1; i >= 0; i -= stride) {
        const wick_cuda_code *code = op->signatures[i].cuda;
        int place = 0;
        while (place < seen_count && seen[place] != code)
            place++;
        if (!code || place < seen_count)
            continue;
        REQUIRE(seen_count < MOST_CODES);
        seen[seen_count++] = code;
        taken[count++] = op->signatures[i];
    }
    return count;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 6);
    architecture = argv[1];
    notes_folder = argv[4];
    long part = strtol(argv[2], NULL, 10), parts = strtol(argv[3], NULL, 10), turn = 0;
    const long stride = strtol(argv[5], NULL, 10);
    REQUIRE(part >= 1 && part <= parts && stride >= 1);
    catch_planted_faults();
    const wick_op *op;
    for (int index = 0; (op = wick_module_op(wick_builtins(), index)); index++) {
        static wick_signature fresh[MOST_CODES];
        const int count = take_new_codes(op, stride, fresh);
        for (int first = 0; first < count; first += BATCH) {
            int left = count - first;
            if (turn++ % parts == part - 1)
                check_batch(op, &fresh[first], left < BATCH ? left : BATCH);
        }
    }
    printf("%s: %d kernels compiled, %d unchanged since they were, %d in failed batches\n",
           architecture, kernels.compiled, kernels.unchanged, kernels.failed);
    return kernels.failed > 0 || kernels.compiled + kernels.unchanged == 0;
}
