/* Reading a trace, one line at a time. */
#include "read.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "catalog.h"
#include "command.h"

enum {
    TRACE_VERSION = 1,
    LONGEST_REMEMBERED = 2048
};

static const double largest_exact = 0x1p53;

/* Most of a call's line is the same each time that the call is made, and is parsed only once. */
typedef struct remembered {
    char text[LONGEST_REMEMBERED];
    size_t length;
    json_store store;
    const json *event;
} remembered;

typedef struct reader {
    const char *path;
    event_handler *handle;
    void *state;
    trace_facts *facts;
    bool gives_plans, has_header;
    size_t line, broken_line;
    json_store store;
    remembered calls[EVENT_SLOTS]; /* the first is never used: it stands for all other events */
} reader;

bool open_source(const char *path, source *opened) {
    *opened = (source){.path = path, .file = fopen(path, "rb")};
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
    const double version = number_at(args, "format_version");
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
        facts->dropped = amount_at(args, "dropped");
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

/* `varying` has the fields that differ between equal calls. */
static bool read_event(reader *in, const json *object, const json *varying, trace_event event) {
    const char *phase = text_or(varying, "ph", "");
    event.name = text_or(object, "name", "");
    event.args = member(object, "args");
    if (!in->has_header)
        return read_header(in, event.args);
    if (strcmp(phase, "M") == 0)
        read_metadata(in->facts, event.name, event.args);
    const char *category = text_or(object, "cat", "");
    if (!find_kind(phase, in->gives_plans && !strcmp(category, "plan") ? "call" : category,
                   &event.kind))
        return true;
    const double thread = number_at(varying, "tid"), start = number_at(varying, "ts");
    const double duration = *phase == 'X' ? number_at(varying, "dur") : 0;
    if (!(fabs(thread) < largest_exact && fabs(start) < largest_exact && duration >= 0 &&
          duration < largest_exact))
        return complain("%s:%zu: the event lacks a valid tid, ts or dur", in->path, in->line);
    event.thread = (int64_t)thread;
    event.start = start * 1e-6;
    event.seconds = duration * 1e-6;
    event.addresses = member(member(varying, "args"), "addresses");
    event.launch = number_at(member(varying, "args"), "launch");
    in->handle(in->state, &event);
    return true;
}

/* Where `ending` starts, if the text before `end` ends with it. */
static const char *before(const char *text, const char *end, const char *ending) {
    const size_t length = strlen(ending);
    return end && (size_t)(end - text) >= length && memcmp(end - length, ending, length) == 0
               ? end - length
               : NULL;
}

/* The part of a call's line from its category up to its launch or its addresses. */
static size_t find_repeating_part(const char *line, size_t length, const char **part) {
    static const char category[] = ",\"cat\":\"call\",";
    *part = length < LONGEST_REMEMBERED ? memmem(line, length, category, strlen(category)) : NULL;
    const char *end = *part ? before(*part, memrchr(line, '[', length), ",\"addresses\":") : NULL;
    if (!end || end <= *part)
        return 0;
    const char *digits = end;
    while (isdigit((unsigned char)digits[-1]))
        digits--;
    const char *launch = before(*part, digits, ",\"launch\":");
    return (size_t)((launch ? launch : end) - *part);
}

/* Parses a call's line without its repeating part. */
static const json *parse_rest(reader *in, const char *line, size_t length, const char *part,
                              size_t part_length) {
    static const char joint[] = ",\"args\":{";
    char rest[LONGEST_REMEMBERED];
    const char *tail = part + part_length + 1;
    char *end = mempcpy(rest, line, (size_t)(part - line));
    end = mempcpy(end, joint, strlen(joint));
    end = mempcpy(end, tail, (size_t)(line + length - tail));
    return parse_json(&in->store, rest, (size_t)(end - rest));
}

/* Returns the event, and sets its slot. */
static const json *parse_line(reader *in, const char *line, size_t length, const json **varying,
                              trace_event *event) {
    const char *part;
    const size_t part_length = find_repeating_part(line, length, &part);
    if (part_length == 0)
        return *varying = parse_json(&in->store, line, length);
    event->slot = 1 + hash_of(part, part_length) % (EVENT_SLOTS - 1);
    remembered *call = &in->calls[event->slot];
    if (call->event && call->length == part_length && memcmp(call->text, part, part_length) == 0) {
        *varying = parse_rest(in, line, length, part, part_length);
        event->is_repeat = member(*varying, "dur") != NULL;
    }
    if (!event->is_repeat) {
        memcpy(call->text, part, call->length = part_length);
        *varying = call->event = parse_json(&call->store, line, length);
    }
    return call->event;
}

static bool read_line(reader *in, const char *line, size_t length) {
    while (length > 0 && (isspace((unsigned char)line[length - 1]) || line[length - 1] == ','))
        length--;
    if (length == 0 || (length == 1 && (*line == '[' || *line == ']')))
        return true;
    trace_event event = {0};
    const json *varying, *object = parse_line(in, line, length, &varying, &event);
    if (!object || object->kind != JSON_IS_OBJECT) {
        in->broken_line = in->broken_line ? in->broken_line : in->line;
        return in->has_header || lacks_header(in);
    }
    /* Only the end of a file is broken by a kill. */
    if (in->broken_line)
        return complain("%s:%zu: the trace is damaged: this line is not a JSON object", in->path,
                        in->broken_line);
    return read_event(in, object, varying, event);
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
    reader *in = allocate(1, sizeof *in);
    in->path = from->path;
    in->gives_plans = from->gives_plans;
    in->handle = handle;
    in->state = state;
    in->facts = memset(facts, 0, sizeof *facts);
    in->line = 1;
    const bool is_read =
        from->is_benchmark
            ? complain("%s is not a trace, as WICK_TRACE=FILE records: it is not a JSON array",
                       from->path)
            : read_lines(in, from->file);
    fclose(from->file);
    for (size_t i = 0; i < EVENT_SLOTS; i++)
        free(in->calls[i].store.memory);
    free(in->store.memory);
    free(in);
    return is_read;
}
