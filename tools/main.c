/* The wick command: choosing a subcommand, and reporting misuse. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compile.h"
#include "output.h"

#define RAW_HELP "  --raw bf16 names the dtype of an .npy file's raw elements, such as |V2.\n"
#define JOIN_HELP                                                                                  \
    "  A weight in parts, as GPTQ's are, is one tensor unless it would hide a stored one.\n"       \
    "  --join takes all, none, or the checkpoint that all are, such as gptq_v2.\n"

typedef struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary, *usage;
} command;

static const command commands[] = {
    {"list", list_command, "show ops and formats, with their dtypes, targets and error bounds",
     "[OP] [FILE] [--json | --markdown]\n"
     "  FILE is a template (.lua) or a built module (.so); the default is the built-in ops.\n"},
    {"emit", emit_command, "print the source that a template becomes",
     "[FILE.lua] --target TARGET [--op NAME] [--dtype DTYPE]\n"
     "  TARGET is portable, avx2, avx512, neon, cuda or ptx. The output is self-contained.\n"
     "  --target luacats prints the language's definitions, for an editor to complete from.\n"},
    {"build", build_command, "compile templates into a loadable module and its C header",
     "FILE.lua... -o MODULE.so [--name NAME] [--targets A,B] [--depfile FILE]\n"
     "  The header is MODULE.h. Its functions are NAME_op; NAME defaults to the first file's.\n"
     "  The targets default to all of this build's; native leaves out those that this CPU lacks.\n"
     "  The depfile is a Make rule that names each template read, required ones too.\n"},
    {"check", check_command, "test ops and formats against their definitions in long double",
     "[FILE] [--op NAME] [--target TARGET] [--samples N] [--seed N]\n"
     "  FILE is a template or a built module; the default is the built-in ops.\n"
     "  Exits with 1 if an op is past its error bound, or depends on its layout.\n"},
    {"bench", bench_command, "time ops against the machine's ceilings and against peers", NULL},
    {"explain", explain_command, "say which variant a call would use, and why",
     "OP [FILE] OPERAND... [NAME=VALUE...] [--out OPERAND] [--target TARGET] [--threads N]\n"
     "                    [--gpu sm_80] [--source | --kernel N]\n"
     "  An OPERAND is DTYPE[:SHAPE[:STRIDES]], such as f32:512x64, or f32:512x64:1,512 "
     "transposed;\n"
     "  or none, for one that is left out. A VALUE may be a list, as in axis=0,2.\n"
     "  With --target cuda the plan is for the first GPU, or else for a nominal sm_90.\n"
     "  --gpu names another nominal one, which needs no GPU or driver.\n"
     "  --source prints each CUDA kernel instead, from a line `// kernel NAME ...`, and\n"
     "  --kernel prints only the Nth, from 1.\n"},
    {"inspect", inspect_command, "list the tensors and metadata of a file, or print a tensor",
     "FILE[:TENSOR]... [OPS] [--all]\n"
     "  FILE is .npy, .npz, .safetensors, .gguf or .pt, an index of shards, or a model's folder.\n"
     "  OPS is a template (.lua) or a module (.so) with formats of your own.\n"
     "  --all abridges nothing.\n" RAW_HELP JOIN_HELP},
    {"run", run_command, "call an op on tensor files",
     "OP [OPS] INPUT... [NAME=VALUE...] [-o OUTPUT]... [--type TYPE] [--out OPERAND] [--all]\n"
     "  An INPUT is FILE, FILE:TENSOR, a number or none. With @f32, @q4_k or the like after it,\n"
     "  it is converted first. OPS is a template (.lua) or a module (.so) of your own.\n"
     "  Without -o the result is printed, and --all abridges nothing. Several outputs go to one\n"
     "  container, or to one -o each. TYPE is npy, npz, safetensors or gguf, if the name doesn't\n"
     "  say. --out, such as f32:2x3, is for ops with no input; quantize takes "
     "format=FORMAT.\n" RAW_HELP JOIN_HELP},
    {"quantize", quantize_command, "write a file's tensors as GGUF, in a quantized format",
     "IN OUT.gguf [OPS] --format FORMAT [--tensor GLOB=FORMAT]...\n"
     "                     [--fallback FORMAT] [--imatrix FILE] [--transpose GLOB]...\n"
     "                     [--bare] [--verbose | --quiet]\n"
     "  FORMAT is q4_k, q8_0 or another of `wick list`; f16, bf16, f32 or f64; or keep.\n"
     "  --format is for the weight matrices; the output weight gets at least q6_k.\n"
     "  The first --tensor that matches a name overrides that.\n"
     "  --fallback is for rows that aren't whole blocks; the default has blocks of 32.\n"
     "  --imatrix weights the errors by an importance matrix of llama.cpp's, as GGUF or .dat.\n"
     "  --transpose is for weights that are stored as [in, out], such as GPT-2's.\n"
     "  --bare takes a Hugging Face language model's tensors, which no engine will then load.\n"
     "  --join all, or a checkpoint such as gptq_v2, reads each weight that is in parts as one.\n"
     "  OPS is a template (.lua) or a module (.so) with formats of your own.\n" RAW_HELP},
    {"trace", trace_command, "report on what WICK_TRACE=FILE recorded, or on a benchmark's JSON",
     "summary|view FILE... [-o OUTPUT] [--ceilings BENCH.json|none] [--numbered]\n"
     "       wick trace compare BEFORE... vs AFTER... [-o OUTPUT] [--threshold PERCENT] "
     "[--numbered]\n"
     "       wick trace manifest FILE... [-o OUTPUT]\n"
     "  summary prints where the time went, and view writes it as an HTML page.\n"
     "  view and compare also take the JSON of `wick bench`; -o CHART.svg then gives a chart.\n"
     "  compare exits with 1 if anything is slower, and 2 if it cannot tell.\n"
     "  --numbered keeps spans such as 'layer 0' and 'layer 1' apart.\n"},
};
static const size_t command_count = COUNT_OF(commands);

static const command *running;

static void print_usage(FILE *file) {
    if (running) {
        fprintf(file, "usage: wick %s %s", running->name, running->usage);
        return;
    }
    fputs("usage: wick COMMAND [ARGUMENT...]\n\n", file);
    for (size_t i = 0; i < command_count; i++)
        fprintf(file, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`wick COMMAND --help` says more, and `wick --version` gives the version.\n", file);
}

void misuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
    print_usage(stderr);
    exit(EXIT_USAGE);
}

int next_flag(int argc, char **argv, const struct option *flags) {
    bool has_output = false;
    for (const struct option *flag = flags; flag->name; flag++)
        has_output |= flag->val == 'o';
    const int flag = getopt_long(argc, argv, has_output ? ":o:" : ":", flags, NULL);
    const char *given = argv[optind - 1];
    if (flag == '?' && (strcmp(given, "--help") == 0 || optopt == 'h')) {
        print_usage(stdout);
        exit(EXIT_SUCCESS);
    }
    if (flag == '?' || flag == ':')
        misuse(flag == '?' ? "there is no flag %s" : "%s needs a value", given);
    return flag < 0 ? 0 : flag;
}

long number_flag(const char *flag, long least, long most) {
    char *end;
    const long number = strtol(optarg, &end, 10);
    if (end == optarg || *end || number < least || number > most)
        misuse("%s must be a whole number from %ld to %ld, not '%s'", flag, least, most, optarg);
    return number;
}

/* Only the commands that are there to run ops follow WICK_TRACE. */
static bool prepare_trace(void) {
    if (!lists("check,bench,run,quantize", running->name))
        unsetenv("WICK_TRACE");
    const char *path = getenv("WICK_TRACE");
    return use_file(path && *path ? path : NULL, USE_TRACE);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2)
        misuse("give a command");
    if (strcmp(argv[1], "--version") == 0) {
        printf("wick %s\n", wick_version());
        return EXIT_SUCCESS;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < command_count; i++) {
        if (strcmp(argv[1], commands[i].name) == 0) {
            running = &commands[i];
            return prepare_trace() ? running->run(argc - 1, argv + 1) : EXIT_FAILURE;
        }
    }
    misuse("there is no command '%s'", argv[1]);
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* so that a file which outgrows its limit is only a failure */
    const int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    complain("cannot write the output: %s", strerror(errno));
    return EXIT_FAILURE;
}
