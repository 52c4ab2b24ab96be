/* Where a kernel's code comes from: NVRTC, as PTX or a cubin, and then the cache on disk. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "calls.h"

static void adds(void) {
    run_sum(NULL, GPU);
}

/* The emulator checks a cubin's architecture and symbol as it loads it, but cannot run it. */
static void loads_cubins(void) {
    static const int64_t pitches[] = {64, (int64_t)1 << 32};
    sum job = prepare_sum(NULL, GPU), planned = job;
    for (int variant = 0; variant < 4; variant++) {
        for (int i = 0; i < 3; i++)
            planned.operands[i] = (wick_tensor){
                NULL, WICK_I32,         2,
                GPU,  .shape = {2, 16}, .strides = {pitches[variant / 2], 1 + variant % 2}};
        wick_plan *plan;
        OK(plan_sum(NULL, &planned, &plan));
        wick_plan_destroy(plan);
    }
    REQUIRE(counted().cubins == 4 && counted().modules == 4);
    REFUSED(add(NULL, &job), WICK_ERROR_DEVICE, "launching its kernel");
}

static const scenario adding = {SCENARIO(adds)};

static char folder[] = "cache-XXXXXX";

/* The caller frees the list. */
static glob_t entries(void) {
    glob_t found;
    char *pattern = format_text("%s/cuda/*", folder);
    int result = glob(pattern, 0, NULL, &found);
    REQUIRE(result == 0 || result == GLOB_NOMATCH);
    free(pattern);
    return found;
}

static void remove_cache(void) {
    char *command = format_text("rm -r %s", folder);
    unsetenv("LD_PRELOAD");
    REQUIRE(system(command) == 0);
    free(command);
}

/* For this process's children. */
static void use_new_cache(void) {
    REQUIRE(mkdtemp(folder) && setenv("WICK_CACHE", folder, 1) == 0);
    atexit(remove_cache);
}

/* An entry that is written again is a new file, since it appears by renaming. */
static ino_t sum_of_inodes(size_t expected_count) {
    glob_t found = entries();
    REQUIRE(found.gl_pathc == expected_count);
    ino_t total = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        REQUIRE(stat(found.gl_pathv[i], &status) == 0);
        total += status.st_ino;
    }
    globfree(&found);
    return total;
}

/* An entry holds the source that was compiled, whose first line is another. */
static void require_cached(void *count, const char *source) {
    static char entry[1 << 20];
    const char *rest = strchr(source, '\n');
    glob_t found = entries();
    FILE *file = fopen(found.gl_pathv[0], "rb");
    REQUIRE(file && memmem(entry, fread(entry, 1, sizeof entry, file), rest, strlen(rest)));
    fclose(file);
    globfree(&found);
    ++*(int *)count;
}

static void a_plan_shows_the_source_that_was_compiled(void) {
    use_new_cache();
    const sum job = prepare_sum(NULL, GPU);
    wick_plan *plan;
    int count = 0;
    OK(plan_sum(NULL, &job, &plan));
    OK(wick_plan_sources(plan, require_cached, &count));
    REQUIRE(count == 1);
    wick_plan_destroy(plan);
}

static void processes_share_one_entry(void) {
    use_new_cache();
    REQUIRE(run_children(&adding, 6));
    ino_t first = sum_of_inodes(1);
    REQUIRE(run_children(&adding, 1));
    REQUIRE(sum_of_inodes(1) == first);
}

static void each_architecture_has_its_own_entries(void) {
    const scenario sm_80 = {SCENARIO(loads_cubins), .environment = "WICK_EMULATOR_CAPABILITY=80"};
    const scenario sm_90 = {SCENARIO(loads_cubins), .environment = "WICK_EMULATOR_CAPABILITY=90"};
    use_new_cache();
    REQUIRE(run_children(&sm_80, 1) && run_children(&sm_90, 1) && run_children(&adding, 1));
    ino_t first = sum_of_inodes(4 + 4 + 1);
    REQUIRE(run_children(&sm_80, 1));
    REQUIRE(sum_of_inodes(4 + 4 + 1) == first);
}

enum {
    ROOM = 1 << 20
};

static size_t read_entry(const char *path, char *data) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    size_t bytes = fread(data, 1, ROOM, file);
    REQUIRE(bytes > 0 && bytes < ROOM && fclose(file) == 0);
    return bytes;
}

/* Keeps `kept` bytes of the entry, and changes the one at `changed` if that is among them. */
static void damage_is_mended(const char *path, size_t kept, size_t changed) {
    static char sound[ROOM], mended[ROOM];
    size_t bytes = read_entry(path, sound);
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    for (size_t i = 0; i < kept; i++)
        fputc(sound[i] ^ (i == changed ? 0x41 : 0), file);
    REQUIRE(fclose(file) == 0);
    REQUIRE(run_children(&adding, 1));
    REQUIRE(read_entry(path, mended) == bytes && memcmp(mended, sound, bytes) == 0);
}

static void a_corrupt_entry_is_replaced(void) {
    use_new_cache();
    REQUIRE(run_children(&adding, 1));
    glob_t found = entries();
    struct stat status;
    REQUIRE(found.gl_pathc == 1 && stat(found.gl_pathv[0], &status) == 0);
    size_t bytes = (size_t)status.st_size;
    const size_t places[] = {0, 9, 17, 23, 25, 100, bytes / 2, bytes - 100, bytes - 1};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        damage_is_mended(found.gl_pathv[0], bytes, places[i]);
        damage_is_mended(found.gl_pathv[0], places[i], bytes);
    }
    globfree(&found);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(adds), .environment = "WICK_CACHE=/dev/null/unwritable", .on_gpu_too = true},
        {SCENARIO(adds), .environment = "WICK_CACHE= XDG_CACHE_HOME= HOME=", .on_gpu_too = true},
        {SCENARIO(loads_cubins), .environment = "WICK_EMULATOR_CAPABILITY=86"},
        {SCENARIO(a_plan_shows_the_source_that_was_compiled), .on_gpu_too = true},
        {SCENARIO(processes_share_one_entry), .on_gpu_too = true},
        {SCENARIO(each_architecture_has_its_own_entries)},
        {SCENARIO(a_corrupt_entry_is_replaced), .on_gpu_too = true},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
