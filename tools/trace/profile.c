/* Adding up a trace's events. */
#include "profile.h"

#include <ctype.h>
#include <stdlib.h>

#include "command.h"
#include "flow.h"

enum {
    DEEPEST = 48, /* deeper spans count as part of their parents */
    MOST_SPANS = 20000,
    MOST_NAMES = 1000,
    MOST_SHAPES = 32,
    LAUNCHES = 1 << 16 /* more than the runtime has in flight */
};

typedef struct thread {
    span *open;
    int64_t depth;
    double starts[DEEPEST], latest;
    const struct step *previous;
    struct thread *next;
} thread;

/* What the repeats of a call share. */
typedef struct known_call {
    call facts;
    kernel *kernel;
    tally *finding; /* its slow path or its failure, if any */
} known_call;

typedef struct launch {
    double number;
    kernel *kernel;
    tally *finding;
    struct step *step;
} launch;

typedef struct reading {
    profile *profile;
    catalog threads_by_id;
    thread *threads;
    known_call calls[EVENT_SLOTS];
    launch launches[LAUNCHES];
} reading;

const char *span_path(const span *inner) {
    if (!inner->parent || !inner->parent->parent)
        return inner->parent ? inner->total.name : "";
    return lasting_text("%s / %s", span_path(inner->parent), inner->total.name);
}

static thread *thread_of(reading *in, int64_t id) {
    thread *found = look_up(&in->threads_by_id, NULL, &id, sizeof id);
    if (found)
        return found;
    found = enter(&in->threads_by_id, NULL, &id, sizeof id, sizeof *found);
    found->open = &in->profile->root;
    found->next = in->threads;
    return in->threads = found;
}

/* "blk.12" becomes "blk.#", but "conv2d" and "fc1" stay. */
static phrase_text without_numbers(const char *name) {
    phrase_text folded = {""};
    char *end = folded.text;
    for (const char *at = name; *at && end < folded.text + sizeof folded.text - 1; at++) {
        const size_t digits =
            at > name && isalnum((unsigned char)at[-1]) ? 0 : strspn(at, "0123456789");
        const bool is_number = digits > 0 && !isalpha((unsigned char)at[digits]);
        *end++ = (char)(is_number ? '#' : *at);
        at += is_number ? digits - 1 : 0;
    }
    return folded;
}

static void begin_span(profile *p, thread *t, const trace_event *event) {
    if (t->depth++ >= DEEPEST)
        return;
    const phrase_text folded = without_numbers(event->name);
    span *inner =
        (span *)tally_for(&p->names, &t->open->spans, p->keeps_numbers ? event->name : folded.text,
                          sizeof *inner, p->span_count < MOST_SPANS ? MOST_NAMES : 0);
    if (!inner->parent)
        inner->number = ++p->span_count;
    inner->parent = t->open;
    t->open = inner;
    t->starts[t->depth - 1] = event->start;
    t->previous = NULL;
}

static void end_span(thread *t) {
    if (t->depth == 0 || t->depth-- > DEEPEST)
        return;
    count_once(&t->open->total, t->latest - t->starts[t->depth]);
    t->open = t->open->parent;
}

static kernel *kernel_of(profile *p, const call *c) {
    char *key = text_of("%s %s %s %d", c->name.text, c->types.text, c->variant.text, c->threads);
    family *f = (family *)tally_for(&p->names, &p->families, key, sizeof *f, 8 * MOST_NAMES);
    if (!f->op) {
        const bool is_rest = strcmp(f->total.name, key) != 0;
        f->op =
            tally_for(&p->names, &p->ops, is_rest ? OTHERS : c->name.text, sizeof(tally), SIZE_MAX);
        f->types = lasting_text("%s", is_rest ? "" : c->types.text);
        f->variant = lasting_text("%s", is_rest ? "" : c->variant.text);
        f->threads = c->threads;
        f->is_on_gpu = c->is_on_gpu;
    }
    free(key);
    kernel *k = (kernel *)tally_for(&p->names, &f->kernels, c->shapes.text, sizeof *k, MOST_SHAPES);
    k->family = f;
    return k;
}

static void learn_call(profile *p, const trace_event *event, known_call *known) {
    const call *c = &known->facts;
    describe_call(event, &known->facts);
    char *slow = c->slow ? text_of("%s (%s): %s", c->name.text, c->types.text, c->slow) : NULL;
    known->kernel = c->error ? NULL : kernel_of(p, c);
    known->finding = c->error
                         ? tally_for(&p->names, &p->failures, c->error, sizeof(tally), MOST_NAMES)
                     : slow ? tally_for(&p->names, &p->slow_paths, slow, sizeof(tally), MOST_NAMES)
                            : NULL;
    free(slow);
    if (c->threads > p->most_threads)
        p->most_threads = c->threads;
}

static void charge(profile *p, const launch *to, double count, double seconds) {
    tally *const charged[] = {
        &p->calls,   &to->kernel->total, &to->kernel->family->total, to->kernel->family->op,
        to->finding, (tally *)to->step};
    for (size_t i = 0; i < sizeof charged / sizeof(tally *); i++) {
        if (charged[i]) {
            charged[i]->count += count;
            charged[i]->seconds += seconds;
        }
    }
}

static launch *launch_of(reading *in, double number) {
    return number >= 0 && number < 0x1p53 ? &in->launches[(uint64_t)number % LAUNCHES] : NULL;
}

static void add_call(reading *in, thread *t, const trace_event *event) {
    profile *p = in->profile;
    known_call *known = &in->calls[event->slot];
    const call *c = &known->facts;
    if (!event->is_repeat)
        learn_call(p, event, known);
    count_once(tally_for(&p->names, &t->open->calls, c->name.text, sizeof(tally), MOST_NAMES),
               event->seconds);
    if (!known->kernel) {
        if (known->finding)
            count_once(known->finding, event->seconds);
        return;
    }
    launch made = {event->launch, known->kernel, known->finding, NULL};
    if (p->flow && !c->is_pack)
        t->previous = made.step = follow_call(p->flow, t->open, t->previous, c, event);
    launch *pending = launch_of(in, event->launch);
    if (pending)
        *pending = made;
    charge(p, &made, 1, pending ? 0 : event->seconds);
    known->kernel->bytes += c->bytes;
    known->kernel->operations += c->operations;
}

static void take_event(void *state, const trace_event *event) {
    reading *in = state;
    if (event->kind == EVENT_DEVICE) {
        const launch *made = launch_of(in, event->launch);
        if (made && made->kernel && made->number == event->launch)
            charge(in->profile, made, 0, event->seconds);
        return;
    }
    thread *t = thread_of(in, event->thread);
    t->latest = fmax(t->latest, event->start + event->seconds);
    if (event->kind == EVENT_BEGIN)
        begin_span(in->profile, t, event);
    else if (event->kind == EVENT_END)
        end_span(t);
    else
        add_call(in, t, event);
}

bool add_trace(profile *to, source *from) {
    reading *in = allocate(1, sizeof *in);
    const trace_facts earlier = to->facts;
    in->profile = to;
    if (to->flow)
        forget_buffers(to->flow);
    const bool is_read = read_trace(from, take_event, in, &to->facts);
    for (thread *t = in->threads; t; t = t->next)
        while (t->depth > 0)
            end_span(t);
    free(in);
    to->facts.dropped += earlier.dropped;
    to->facts.is_complete &= to->file_count++ == 0 || earlier.is_complete;
    return is_read;
}
