/* Joining calls by the buffers that they share. */
#include "flow.h"

#include <stdlib.h>

enum {
    MOST_STEPS = 20000,
    MOST_LINKS = 100000,
    MOST_CHAINS = 10000,
    LONGEST_CHAIN = 8,
    CHAIN_GAP = 8 /* the most outputs between a chain's calls */
};

void forget_buffers(flow *in) {
    in->write_count = 0;
}

/* Null if it is new, and the list has `most`. */
static void *member_of(flow *in, tallies *list, const uint64_t key[3], size_t size, size_t most) {
    tally *found = look_up(&in->names, list, key, 3 * sizeof *key);
    if (found || list->count >= most)
        return found;
    found = enter(&in->names, list, key, 3 * sizeof *key, size);
    found->next = list->first;
    list->count++;
    return list->first = found;
}

static uint64_t hash_of_name(const call *c) {
    return hash_of(c->name.text, strlen(c->name.text));
}

static step *step_of(flow *in, const span *where, const step *previous, const call *c) {
    const uint64_t likeness = hash_of_name(c) ^ hash_of(&c->width, sizeof c->width);
    const uint64_t key[] = {(uintptr_t)where, likeness, previous ? previous->likeness : 0};
    step *found = member_of(in, &in->steps, key, sizeof *found, MOST_STEPS);
    if (found && !found->span) {
        found->total.name = lasting_text("%s", c->name.text);
        found->span = where;
        found->types = lasting_text("%s", c->types.text);
        found->shapes = lasting_text("%s", c->shapes.text);
        found->likeness = likeness;
    }
    return found;
}

static void add_link(flow *in, const step *from, const step *to) {
    const uint64_t key[] = {(uintptr_t)from, (uintptr_t)to, 0};
    edge *found = member_of(in, &in->links, key, sizeof *found, MOST_LINKS);
    if (!found)
        return;
    *found =
        (edge){{"", found->total.count + 1, found->total.count + 1, found->total.next}, from, to};
}

/* Links a reader to the latest writers of some bytes, back to where they are all accounted for.
 * Returns the latest, if that wrote exactly these, and not long ago. */
static written *link_writers(flow *in, uint64_t low, uint64_t high, const step *reader) {
    uint64_t known_low = high, known_high = low;
    written *exact = NULL;
    const size_t count = in->write_count < FLOW_WRITES ? in->write_count : FLOW_WRITES;
    for (size_t age = 0; age < count && (known_low > low || known_high < high); age++) {
        written *w = &in->writes[(in->write_count - 1 - age) % FLOW_WRITES];
        const uint64_t first = w->low > low ? w->low : low, end = w->high < high ? w->high : high;
        if (first >= end || (first >= known_low && end <= known_high))
            continue;
        if (age < CHAIN_GAP && known_low == high && w->low == low && w->high == high)
            exact = w;
        known_low = first < known_low ? first : known_low;
        known_high = end > known_high ? end : known_high;
        add_link(in, w->by, reader);
    }
    return exact;
}

/* Makes the call the end of the chain that `feeder` ended, or else the start of a new one. */
static void extend_chain(flow *in, written *feeder, const call *c, written *result) {
    chain *before = feeder ? feeder->chain : NULL;
    const uint64_t key[] = {(uintptr_t)before, hash_of_name(c), 0};
    chain *after = member_of(in, &in->chains, key, sizeof *after, MOST_CHAINS);
    if (!after)
        return;
    if (after->length == 0) {
        after->total.name = before ? lasting_text("%s, %s", before->total.name, c->name.text)
                                   : lasting_text("%s", c->name.text);
        after->length = before ? before->length + 1 : 1;
        after->is_epilogue = before ? before->is_epilogue : !c->is_map;
    }
    if (before) {
        before->total.count--;
        before->total.seconds -= feeder->seconds;
        result->seconds += feeder->seconds;
        feeder->chain = NULL;
    }
    count_once(&after->total, result->seconds);
    result->chain = after->length < LONGEST_CHAIN ? after : NULL;
}

step *follow_call(flow *in, const span *where, const step *previous, const call *c,
                  const trace_event *event) {
    step *now = step_of(in, where, previous, c);
    if (!now)
        return NULL;
    now->is_slow |= c->slow != NULL;
    written *feeder = NULL;
    const json *address = first_of(event->addresses);
    for (int i = 0; i < c->operand_count && address && address->text;
         i++, address = address->next) {
        const uint64_t low = strtoull(address->text, NULL, 16);
        const uint64_t high = low + (uint64_t)fmin(c->operands[i].extent, 0x1p62);
        if (i < c->input_count) {
            written *exact = link_writers(in, low, high, now);
            if (!feeder && exact && exact->chain && c->is_map &&
                c->operands[i].elements == c->operands[c->operand_count - 1].elements)
                feeder = exact;
            continue;
        }
        written result = {low, high, now, NULL, c->is_map ? event->seconds : 0};
        if (i == c->input_count && (c->is_map || c->may_take_epilogue))
            extend_chain(in, feeder, c, &result);
        in->writes[in->write_count++ % FLOW_WRITES] = result;
    }
    return now;
}
