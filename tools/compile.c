/* From templates to a shared library: the generator, then the C compiler on every core. */
#include "compile.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interrupt.h"
#include "output.h"
#include "process.h"

bool lists(const char *list, const char *name) {
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
    }
    return false;
}

static bool make_folder(compiled *result) {
    const char *temporary = getenv("TMPDIR");
    char *folder = text_of("%s/wick-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(folder)) {
        complain("cannot make the temporary folder %s: %s", folder, strerror(errno));
        free(folder);
        return false;
    }
    char *include = text_of("%s/include", folder);
    mkdir(include, 0700); /* if this fails, so does the generator, and says why */
    free(include);
    result->folder = folder;
    result->module = text_of("%s/module.so", folder);
    result->depfile = text_of("%s/module.d", folder);
    return true;
}

static bool generate(const compile_job *job, const compiled *result) {
    words line = {0};
    if (!generator_line(&line, "generate"))
        return false;
    char *targets = text_of("%s,reference", job->targets);
    add_word(&line, "--loadable");
    add_option(&line, "--out", result->folder);
    add_option(&line, "--targets", targets);
    add_option(&line, "--name", job->name);
    add_option(&line, "--op", job->op);
    add_option(&line, "--depfile", result->depfile);
    add_option(&line, "--depfile-target", job->depfile_target);
    for (int i = 0; i < job->file_count; i++)
        add_word(&line, job->files[i]);
    free(targets);
    return finish(start(&line, -1));
}

/* To be freed; or null, after complaining. */
static char *read_text(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        complain("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = read_all(descriptor);
    close(descriptor);
    return text;
}

/* Takes the next word from a Make rule, and removes its escapes in place. */
static const char *take_word(char **rule) {
    char *word = *rule, *end = word, *at = word;
    for (; *at && *at != ' ' && strcmp(at, "\n") != 0; *end++ = *at++)
        at += (*at == '\\' && (at[1] == ' ' || at[1] == '#')) || (*at == '$' && at[1] == '$');
    *rule = at + (*at != '\0');
    *end = '\0';
    return word;
}

/* Only the generator knows which files the templates require. */
static bool use_templates(const char *depfile) {
    char *rule = read_text(depfile), *rest = rule;
    bool is_sound = rule && take_word(&rest);
    while (is_sound && *rest)
        is_sound = use_file(take_word(&rest), USE_INPUT);
    free(rule);
    return is_sound;
}

/* Adds the flags on the line of kernels/flags.txt that has a label, if there is one. */
static void add_flags(words *line, const char *table, const char *label, size_t length) {
    char *start = text_of("\n%.*s:", (int)length, label);
    const char *found = strstr(table, start);
    if (found) {
        found += strlen(start);
        char *flags = text_of("%.*s", (int)strcspn(found, "\n"), found);
        add_split(line, flags);
        free(flags);
    }
    free(start);
}

/* Asks the compiler whether it is GCC. Complains if it cannot be asked. */
static bool identify_compiler(bool *is_gcc) {
    words line = {0};
    if (!compiler_line(&line))
        return false;
    add_split(&line, "-E -dM -x c /dev/null");
    char *macros = capture(&line);
    if (!macros)
        return complain("the C compiler failed, even on an empty file");
    *is_gcc = strstr(macros, "__GNUC__ ") && !strstr(macros, "__clang__ ");
    free(macros);
    return true;
}

static pid_t start_compiler(const char *table, bool uses_gcc, const char *folder,
                            const char *source) {
    words line = {0};
    if (!compiler_line(&line))
        return -1;
    const char *end = strrchr(source, '.'), *target = end; /* its name ends in ".TARGET.c" */
    while (target[-1] != '.' && target[-1] != '/')
        target--;
    add_flags(&line, table, "all", 3);
    if (uses_gcc)
        add_flags(&line, table, "gcc", 3);
    add_flags(&line, table, target, (size_t)(end - target));
    add_split(&line, "-w -fPIC -c");
    line.temporary_folder = folder;
    char *paths[] = {text_of("-I%s/runtime/include", find_home()),
                     text_of("-I%s/kernels/support", find_home()), text_of("-I%s/include", folder),
                     text_of("%s", source), text_of("-o%s.o", source)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        add_word(&line, paths[i]);
        free(paths[i]);
    }
    return start(&line, -1);
}

static bool compile_sources(const char *folder) {
    bool uses_gcc = false;
    if (!identify_compiler(&uses_gcc))
        return false;
    char *path = text_of("%s/kernels/flags.txt", find_home());
    char *table = read_text(path);
    free(path);
    if (!table)
        return false;

    bool is_sound = true;
    words sources = files_matching(folder, "/*.c");
    pid_t *processes = allocate(sources.count, sizeof *processes);
    /* More than the cores, since they are waited for in order and most are short. */
    const size_t at_once = 3 * (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    for (size_t i = 0; i < sources.count + at_once; i++) {
        if (i >= at_once && processes[i - at_once] > 0 && !finish(processes[i - at_once]))
            is_sound = is_sound && complain("the C compiler failed on generated code");
        if (i < sources.count && is_sound)
            is_sound =
                (processes[i] = start_compiler(table, uses_gcc, folder, sources.list[i])) > 0;
    }
    free(processes);
    free_words(&sources);
    free(table);
    return is_sound;
}

static bool link_objects(const compiled *result) {
    words line = {0};
    if (!compiler_line(&line))
        return false;
    words objects = files_matching(result->folder, "/*.o");
    add_option(&line, "-o", result->module);
    for (size_t i = 0; i < objects.count; i++)
        add_word(&line, objects.list[i]);
    free_words(&objects);
    /* Symbolic, so that two modules of one name don't reach each other's ops. */
    add_split(&line, "-shared -Wl,-Bsymbolic -lm");
    line.temporary_folder = result->folder;
    return finish(start(&line, -1)) || complain("the C compiler could not link the module");
}

bool compile_module(const compile_job *job, compiled *result) {
    *result = (compiled){0};
    hold_interrupts();
    if (!make_folder(result) || !generate(job, result) || !use_templates(result->depfile) ||
        !compile_sources(result->folder) || !link_objects(result))
        return false;
    words headers = files_matching(result->folder, "/include/*.h");
    result->header = text_of("%s", headers.count ? headers.list[0] : "");
    free_words(&headers);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)kind, (void)where;
    return remove(path);
}

void discard_compiled(compiled *result) {
    if (result->folder)
        nftw(result->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(result->folder);
    free(result->module);
    free(result->header);
    free(result->depfile);
    release_interrupts();
}
