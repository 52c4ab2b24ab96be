/* The lines of calls. */
#include "events.h"

enum {
    MESSAGE_BYTES = 1024,
    LINE_BYTES = WICK_FRAME_BYTES + WICK_NOTE_BYTES + WICK_NOTED_OPERANDS * WICK_NUMBER_BYTES
};

_Static_assert(LINE_BYTES > 4096 + WICK_ESCAPE_BYTES * MESSAGE_BYTES, "a failure fits too");

void wick_event_launch(wick_event *event, const wick_plan *plan) {
    if (plan->device.type == WICK_CUDA && !plan->is_empty)
        event->timer = wick_timer_start(plan, event->track->session);
}

void wick_event_finish(wick_event *event) {
    if (event->timer)
        wick_timer_stop(event->timer);
    event->end = wick_trace_time();
}

static char *put_times(char *at, const wick_event *event) {
    at = wick_put_start(at, 'X', event->track, event->start);
    return wick_put_time(WICK_PUT(at, ",\"dur\":"), event->end - event->start);
}

static char *begin_call(char *line, const wick_event *event) {
    return WICK_PUT(put_times(line, event), ",\"cat\":\"call\"");
}

static bool send(const wick_event *event, const char *line, char *at) {
    at = WICK_PUT(at, "}},\n");
    return wick_writer_add(event->track->session, line, (size_t)(at - line), WICK_LINE_EVENT);
}

/* Ends a call's line after its note. `data` has a pointer for each of the note's operands. */
static void end_call(const wick_event *event, const char *line, char *at, const wick_note *note,
                     const void *const *data) {
    if (event->timer)
        at = wick_put_unsigned(WICK_PUT(at, ",\"launch\":"), wick_timer_number(event->timer));
    at = WICK_PUT(at, ",\"addresses\":[");
    for (int i = 0; i < note->operand_count; i++)
        at = WICK_PUT(wick_put_address(at, (uintptr_t)data[i] + (uintptr_t)note->operands[i].low),
                      ",");
    at[-1] = ']'; /* there is always an output */
    const bool is_sent = send(event, line, at);
    if (event->timer && !is_sent)
        wick_writer_drop(event->track->session);
    if (event->timer)
        wick_timer_hand_over(event->timer, is_sent);
}

void wick_record_call(const wick_event *event, const wick_request *request, const wick_plan *plan) {
    char line[LINE_BYTES];
    wick_noted_operand operands[WICK_NOTED_OPERANDS];
    const void *data[WICK_NOTED_OPERANDS];
    wick_facts facts;
    wick_note note = {.text = begin_call(line, event), .operands = operands};
    wick_find_facts(plan, &facts);
    wick_take_note(request, plan, &facts, &note);
    for (int i = 0, own = wick_operand_count(request->op); i < note.operand_count; i++) {
        const int index = operands[i].index;
        data[i] = index < own ? request->operands[index]->data : request->extras[index - own].data;
    }
    end_call(event, line, note.text + note.length, &note, data);
}

void wick_record_run(const wick_event *event, const wick_plan *plan, const void *const *inputs,
                     void *const *outputs) {
    char line[LINE_BYTES];
    const void *data[WICK_NOTED_OPERANDS];
    const wick_note *note = &plan->note;
    const wick_op *op = plan->op;
    for (int i = 0; i < note->operand_count; i++) {
        const int index = note->operands[i].index;
        data[i] = index < op->input_count          ? inputs[index]
                  : index < wick_operand_count(op) ? outputs[index - op->input_count]
                                                   : inputs[index - op->output_count];
    }
    char *at = wick_put(begin_call(line, event), note->text, note->length);
    end_call(event, line, WICK_PUT(at, ",\"planned\":true"), note, data);
}

void wick_record_planning(const wick_event *event, const wick_plan *plan) {
    char line[LINE_BYTES];
    char *at = wick_put_op(WICK_PUT(put_times(line, event), ",\"cat\":\"plan\""), plan->op, false);
    send(event, line, wick_put_kernels(at, plan));
}

void wick_record_packing(const wick_event *event, const wick_request *request,
                         const wick_plan *plan, const wick_tensor *packed) {
    char line[LINE_BYTES];
    wick_noted_operand operands[2];
    const void *data[] = {request->operands[wick_packed_operand(plan->planner->packer)]->data,
                          packed->data};
    wick_note note = {.text = begin_call(line, event), .operands = operands};
    wick_note_packing(request, plan, packed, &note);
    note.operand_count = 2; /* as it is already, but the analyzer cannot see that */
    end_call(event, line, note.text + note.length, &note, data);
}

void wick_record_failure(const wick_event *event, const wick_op *op, bool packs,
                         const wick_plan *plan, wick_status status) {
    char line[LINE_BYTES];
    char *at = wick_put_op(begin_call(line, event), op, packs);
    if (plan)
        at = wick_put_kernels(at, plan);
    at = wick_put_name(WICK_PUT(at, ",\"error\":{\"status\":\""), wick_status_name(status));
    at = wick_put_string(WICK_PUT(at, "\",\"message\":"), wick_error_message(), MESSAGE_BYTES);
    send(event, line, WICK_PUT(at, "}"));
    if (event->timer)
        wick_timer_hand_over(event->timer, false);
}

wick_status wick_record_refusal(const wick_op *op, wick_status status) {
    wick_event event;
    if (WICK_IS_CURRENT(op) && wick_event_begin(&event))
        wick_record_failure(&event, op, false, NULL, status);
    return status;
}
