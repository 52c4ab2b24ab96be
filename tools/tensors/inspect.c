/* wick inspect: lists a file's metadata and tensors, or prints one tensor. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensors.h"

enum {
    SHOWN_VALUES = 5,
    SHOWN_BYTES = 80
};

static void print_string(wick_string string, bool is_whole) {
    size_t shown = is_whole || string.length < SHOWN_BYTES ? string.length : SHOWN_BYTES;
    while (shown > 0 && (string.text[shown] & 0xc0) == 0x80) /* within a character */
        shown--;
    putchar('"');
    print_text(string.text, shown);
    putchar('"');
    if (shown < string.length)
        printf("... (%s)", format_count(string.length, "byte").text);
}

static void print_values(const wick_metadata *item, bool is_whole) {
    const size_t shown = is_whole || item->count < SHOWN_VALUES ? item->count : SHOWN_VALUES;
    const char *numbers = item->data;
    fputs(item->is_array ? "[" : "", stdout);
    for (size_t i = 0; i < shown; i++) {
        fputs(i ? ", " : "", stdout);
        if (item->kind == WICK_METADATA_STRING)
            print_string(((const wick_string *)item->data)[i], is_whole);
        else if (item->kind == WICK_METADATA_NESTED)
            fputs("[...]", stdout);
        else
            fputs(format_number(item->dtype, numbers + i * wick_dtype_size(item->dtype)).text,
                  stdout);
    }
    if (shown < item->count)
        printf(", ...] (%s)", format_count(item->count, "value").text);
    else
        fputs(item->is_array ? "]" : "", stdout);
}

static void print_metadata(const wick_file *file, bool is_whole) {
    for (size_t i = 0; i < describe_file(file).metadata_count; i++) {
        const wick_metadata item = describe_item(file, i);
        fputs(i ? "" : "\n", stdout);
        print_name(item.key);
        fputs(" = ", stdout);
        print_values(&item, is_whole);
        putchar('\n');
    }
}

static int wider(int width, short_text text) {
    return (int)strlen(text.text) > width ? (int)strlen(text.text) : width;
}

/* Names come last, as their characters may be of any width. */
static void print_tensors(const wick_file *file) {
    const size_t count = describe_file(file).tensor_count;
    int type_width = (int)strlen("type"), shape_width = (int)strlen("shape");
    for (size_t i = 0; i < count; i++) {
        const wick_file_tensor_info info = describe_tensor(file, i);
        type_width = wider(type_width, escape_name(info.type));
        shape_width = wider(shape_width, format_shape(&info.tensor));
    }
    if (count > 0)
        printf("\n%-*s  %-*s  %8s  name\n", type_width, "type", shape_width, "shape", "size");
    for (size_t i = 0; i < count; i++) {
        const wick_file_tensor_info info = describe_tensor(file, i);
        printf("%-*s  %-*s  %8s  ", type_width, escape_name(info.type).text, shape_width,
               format_shape(&info.tensor).text,
               info.problem && info.bytes == 0 ? "?" : format_bytes(info.bytes).text);
        print_name(info.name);
        wick_checkpoint_info checkpoint = {.size = sizeof checkpoint};
        if (info.checkpoint && wick_checkpoint_describe(info.checkpoint, &checkpoint) == WICK_OK)
            printf("  (joined from %s)", checkpoint.name);
        if (info.problem) {
            fputs("  (unreadable: it ", stdout);
            print_name(info.problem);
            putchar(')');
        }
        putchar('\n');
    }
}

static void print_heading(const wick_file *file) {
    const wick_file_info info = describe_file(file);
    size_t elements = 0;
    for (size_t i = 0; i < info.tensor_count; i++) {
        const wick_tensor x = describe_tensor(file, i).tensor;
        elements += x.rank < 0 ? 0 : (size_t)wick_element_count(&x);
    }
    fputs(wick_file_type_name(info.type), stdout);
    if (info.version)
        printf(" version %d", info.version);
    if (info.shard_count > 1)
        printf(" in %zu shards", info.shard_count);
    printf(": %s, %s, %s\n", format_count(info.tensor_count, "tensor").text,
           format_count(elements, "element").text, format_bytes(info.bytes).text);
}

static bool inspect(const char *word, wick_file_options options, bool is_whole) {
    wick_file *file;
    wick_tensor x;
    const char *name;
    if (!open_named(word, options, &file, &name))
        return false;
    bool is_printed = true;
    if (name) {
        is_printed =
            succeeded(wick_file_tensor(file, name, &x)) && print_tensor(name, &x, is_whole);
    } else {
        print_heading(file);
        print_metadata(file, is_whole);
        print_tensors(file);
    }
    wick_file_close(file);
    return is_printed;
}

int inspect_command(int argc, char **argv) {
    static const struct option flags[] = {{"all", no_argument, NULL, 'a'},
                                          {"raw", required_argument, NULL, 'r'},
                                          {"join", required_argument, NULL, 'j'},
                                          {0}};
    wick_file_options options = {.joining = WICK_JOIN_NEW};
    bool is_whole = false, is_printed = true;
    for (int flag; (flag = next_flag(argc, argv, flags));) {
        is_whole |= flag == 'a';
        options.raw_dtype = flag == 'r' ? raw_flag() : options.raw_dtype;
        if (flag == 'j')
            join_flag(&options);
    }
    char **words = argv + optind;
    if (!take_module(words, &options.module))
        return EXIT_FAILURE;
    if (!words[0])
        misuse("give a file");
    for (char **word = words; *word; word++) {
        if (words[1]) {
            fputs(word > words ? "\n" : "", stdout);
            print_name(*word);
            putchar('\n');
        }
        is_printed &= inspect(*word, options, is_whole);
    }
    return is_printed ? EXIT_SUCCESS : EXIT_FAILURE;
}
