/* A stack for each thread of a block. ucontext starts them, but makes a system call at each switch,
 * so later switches use the compiler's own setjmp, which AddressSanitizer leaves alone. */
#include <sys/mman.h>
#include <ucontext.h>

#include "driver.h"

#ifdef EMULATOR_SANITIZED
#include <sanitizer/asan_interface.h>
#else
#define __sanitizer_start_switch_fiber(frames, stack, bytes) ((void)0)
#define __sanitizer_finish_switch_fiber(frames, stack, bytes) ((void)0)
#define __asan_unpoison_memory_region(memory, bytes) ((void)0)
#endif

#define UNSANITIZED __attribute__((noinline, no_sanitize_address))

enum {
    STACK_BYTES = 1 << 20,
    GUARD_BYTES = 1 << 16
};

typedef struct fiber {
    void *jump[5];
    const void *stack;
    size_t stack_bytes;
    void *sanitizer_frames;
    bool started;
} fiber;

static fiber fibers[MOST_THREADS];
static fiber scheduler = {.started = true};
static fiber *running;
static void (*fiber_body)(void);

static void arrive(fiber *self) {
    if (self == &scheduler)
        __sanitizer_finish_switch_fiber(self->sanitizer_frames, NULL, NULL);
    else /* The scheduler is whichever host thread is waiting, so ask each time. */
        __sanitizer_finish_switch_fiber(self->sanitizer_frames, &scheduler.stack,
                                        &scheduler.stack_bytes);
}

static void begin(void) {
    arrive(running);
    fiber_body();
}

UNSANITIZED static void jump_to(fiber *target) {
    if (target->started)
        __builtin_longjmp(target->jump, 1);
    target->started = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = (void *)target->stack, .ss_size = target->stack_bytes};
    context.uc_link = NULL;
    makecontext(&context, begin, 0);
    setcontext(&context);
}

UNSANITIZED static void switch_fiber(fiber *from, fiber *to) {
    __sanitizer_start_switch_fiber(&from->sanitizer_frames, to->stack, to->stack_bytes);
    if (__builtin_setjmp(from->jump) == 0)
        jump_to(to);
    arrive(from);
}

static void *map_stack(void) {
    char *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    must_have(memory == MAP_FAILED ? NULL : memory);
    mprotect(memory, GUARD_BYTES, PROT_NONE);
    return memory + GUARD_BYTES;
}

void resume_fiber(u32 index, void (*body)(void)) {
    running = &fibers[index];
    fiber_body = body;
    if (!running->stack)
        *running = (fiber){.stack = map_stack(), .stack_bytes = STACK_BYTES};
    switch_fiber(&scheduler, running);
}

void yield_fiber(void) {
    switch_fiber(running, &scheduler);
}

void discard_fibers(void) {
    for (fiber *each = fibers; each < fibers + MOST_THREADS; each++) {
        /* Frames that never returned have left their red zones behind. */
        __asan_unpoison_memory_region(each->stack, each->stack_bytes);
        each->started = false;
        each->sanitizer_frames = NULL;
    }
}
