/* Reading a trace, one line at a time. */
#include "read.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "command.h"

enum {
    TRACE_VERSION = 1
};

static const double largest_exact = 0x1p53;

typedef struct reader {
    const char *path;
    event_handler *handle;
    void *state;
    trace_facts *facts;
    bool has_header;
    size_t line, broken_line;
} reader;

bool open_source(const char *path, source *opened) {
    *opened = (source){path, fopen(path, "rb"), false};
    if (!opened->file)
        return complain("cannot read %s: %s", path, strerror(errno));
    const int first = ungetc(getc(opened->file), opened->file);
    opened->is_benchmark = first == '{';
    if (first == '[' || first == '{')
        return true;
    if (ferror(opened->file))
        complain("cannot read %s: %s", path, strerror(errno));
    else
        complain("%s is not a trace, as WICK_TRACE=FILE records: it is %s", path,
                 first == EOF ? "empty" : "not a JSON array");
    fclose(opened->file);
    return false;
}

static bool lacks_header(const reader *in) {
    return complain("%s is not a trace as Wick writes one: its second line is not the event "
                    "'wick_trace'",
                    in->path);
}

static bool read_header(reader *in, const json *args) {
    const double version = number_at(args, "version");
    if (strcmp(text_or(args, "format", ""), "wick-trace") != 0 || !(version >= 1))
        return lacks_header(in);
    if (version > TRACE_VERSION)
        return complain("%s is a trace of version %g, and this Wick reads only up to %d", in->path,
                        version, TRACE_VERSION);
    snprintf(in->facts->cpu, sizeof in->facts->cpu, "%s", text_or(args, "cpu", ""));
    snprintf(in->facts->target, sizeof in->facts->target, "%s", text_or(args, "target", ""));
    return in->has_header = true;
}

static void read_metadata(trace_facts *facts, const char *name, const json *args) {
    if (strcmp(name, "process_name") == 0)
        snprintf(facts->program, sizeof facts->program, "%s", text_or(args, "name", ""));
    if (strcmp(name, "wick_trace_end") == 0) {
        facts->dropped = fmax(0, number_at(args, "dropped"));
        facts->is_complete = flag_at(args, "complete");
    }
}

/* False for the events that a later Wick may add. */
static bool find_kind(const char *phase, const char *category, event_kind *kind) {
    static const char *const names[][2] = {[EVENT_CALL] = {"X", "call"},
                                           [EVENT_DEVICE] = {"X", "device"},
                                           [EVENT_BEGIN] = {"B", "span"},
                                           [EVENT_END] = {"E", "span"}};
    for (*kind = EVENT_CALL; *kind <= EVENT_END; ++*kind)
        if (strcmp(phase, names[*kind][0]) == 0 && strcmp(category, names[*kind][1]) == 0)
            return true;
    return false;
}

static bool read_event(reader *in, const json *object) {
    const char *phase = text_or(object, "ph", "");
    trace_event event = {.name = text_or(object, "name", ""), .args = member(object, "args")};
    if (!in->has_header)
        return read_header(in, event.args);
    if (strcmp(phase, "M") == 0)
        read_metadata(in->facts, event.name, event.args);
    if (!find_kind(phase, text_or(object, "cat", ""), &event.kind))
        return true;
    const double thread = number_at(object, "tid"), start = number_at(object, "ts");
    const double duration = *phase == 'X' ? number_at(object, "dur") : 0;
    if (!(fabs(thread) < largest_exact && fabs(start) < largest_exact && duration >= 0 &&
          duration < largest_exact))
        return complain("%s:%zu: the event lacks a valid tid, ts or dur", in->path, in->line);
    event.thread = (int64_t)thread;
    event.start = start * 1e-6;
    event.seconds = duration * 1e-6;
    in->handle(in->state, &event);
    return true;
}

static bool read_line(reader *in, const char *text, size_t length) {
    while (length > 0 && (isspace((unsigned char)text[length - 1]) || text[length - 1] == ','))
        length--;
    if (length == 0 || (length == 1 && (*text == '[' || *text == ']')))
        return true;
    const char *problem;
    const json *object = parse_json(text, length, &problem);
    if (!object || object->kind != JSON_IS_OBJECT) {
        in->broken_line = in->broken_line ? in->broken_line : in->line;
        return in->has_header || lacks_header(in);
    }
    /* Only the end of a file is broken by a kill. */
    if (in->broken_line)
        return complain("%s:%zu: the trace is damaged: this line is not a JSON object", in->path,
                        in->broken_line);
    return read_event(in, object);
}

static bool read_lines(reader *in, FILE *file) {
    char *text = NULL;
    size_t capacity = 0;
    bool is_good = true;
    for (ssize_t length; is_good && (length = getline(&text, &capacity, file)) >= 0; in->line++)
        is_good = read_line(in, text, (size_t)length);
    if (is_good && !feof(file))
        is_good = complain("cannot read %s: %s", in->path, strerror(errno));
    free(text);
    return is_good && (in->has_header || lacks_header(in));
}

bool read_trace(source *from, event_handler *handle, void *state, trace_facts *facts) {
    reader in = {.path = from->path, .handle = handle, .state = state, .facts = facts, .line = 1};
    *facts = (trace_facts){0};
    const bool is_read =
        from->is_benchmark
            ? complain("%s is not a trace, as WICK_TRACE=FILE records: it is not a JSON array",
                       from->path)
            : read_lines(&in, from->file);
    fclose(from->file);
    return is_read;
}
