/* What the parts of the emulated driver share. One lock guards all of it. */
#ifndef WICK_EMULATOR_DRIVER_H
#define WICK_EMULATOR_DRIVER_H

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "counters.h"
#include "machine.h"

enum {
    MOST_DEVICES = 2,
    MOST_THREADS = 1024,
    USUAL_SHARED_BYTES = 48 * 1024, /* a kernel must opt in to more */
    WARP_SIZE = 32,
    JUNK = 0xFF /* fills memory that nothing has written: NaN in every float type */
};

/* device.c */

typedef enum order {
    ORDER_FORWARD,
    ORDER_BACKWARD,
    ORDER_SHUFFLED,
    ORDER_EACH /* the three above, in turn */
} order;

extern struct settings {
    int capability, devices, driver, has_pools, multiprocessors;
    size_t memory;
    order order;
    bool counts_traffic;
} settings;

extern emulator_counters counters;

struct CUctx_st {
    bool retained;
    unsigned long long id; /* 0 from a reset until it is retained again */
    size_t allocated;
    CUresult failure; /* once a kernel faults, every call in its context returns this */
};

/* Every entry point is `return LOCKED(needs, expression)`. */
typedef enum needs {
    NEEDS_INIT,
    NEEDS_CONTEXT
} needs;

#define LOCKED(needs, expression) leave(enter(needs, __func__) ? (expression) : entry_failure)

#define TRY(expression)                                                                            \
    do {                                                                                           \
        const CUresult tried = (expression);                                                       \
        if (tried)                                                                                 \
            return tried;                                                                          \
    } while (0)

extern CUresult entry_failure;
extern const char *entry_name;
bool enter(needs what, const char *function);
CUresult leave(CUresult result);
CUcontext current_context(void);

/* The most that a block may opt in to. */
int most_shared_bytes(void);

/* errors.c */

/* Says why on stderr, since a code alone is little to debug with, and returns `result`. */
__attribute__((format(printf, 2, 3))) CUresult refuse(CUresult result, const char *format, ...);

/* The emulator cannot go on without host memory: these end the process instead of failing. */
void *must_have(void *memory);
void *duplicate(const void *data, size_t bytes);

/* stream.c */

/* The head of a block from malloc. `run` is called when something waits for it, or for each launch
 * of its graph. `end`, which may be null, is called before it is freed. */
typedef struct work {
    void (*run)(struct work *self);
    void (*end)(struct work *self);
    CUcontext context;
    CUstream stream;
    struct work *next, **link; /* `link` is what points here */
} work;

/* Null for the default stream, by either of its names. */
CUstream plain_stream(CUstream stream);
bool is_blocking(CUstream stream);
CUresult check_stream(CUstream stream);
void discard_work(work *item);
void enqueue(work *item, CUstream stream);
CUresult wait_for_context(CUcontext context);
CUresult wait_for_work(work *item);

/* For a reset. The handles stay, so that a later use can be refused. */
void forget_streams(CUcontext context);
void forget_events(CUcontext context);
void forget_modules(CUcontext context);
void forget_memory(CUcontext context);

/* capture.c */

bool is_captured(CUstream stream);

/* Returns false unless the work's stream is being captured. */
bool record_in_graph(work *item);

/* A call that these refuse spoils the captures that forbid it. The first is for calls that are
 * "potentially unsafe", on which the modes of the thread and of each capture decide. */
CUresult check_capture_allows(void);
CUresult check_queueing(CUstream stream);
CUresult check_stream_wait(CUstream stream);
CUresult check_context_wait(void);

/* memory.c */

/* The host memory behind a range of one of the context's allocations, or null. */
void *find_global(CUcontext context, u64 address, size_t bytes);

/* module.c, translation.c and cubin.c */

struct CUfunc_st {
    CUcontext context;
    const entry *kernel; /* null if it came from a cubin */
    CUfunction next;
    size_t most_dynamic_bytes; /* of shared memory, or 0 if it has not been set */
};

/* Gives a dlopen handle, or null. */
void *load_translation(const char *ptx);

bool is_cubin(const void *image);
CUresult check_cubin(const void *image, size_t *bytes);
bool cubin_has_kernel(const void *image, const char *name);

/* block.c */

typedef struct launch {
    work work;
    const entry *kernel;
    triple grid, block;
    u32 dynamic_bytes;
    void *params[];
} launch;

CUresult run_grid(const launch *grid);

/* Stops the launch, naming the kernel and the running thread. */
__attribute__((format(printf, 2, 3))) _Noreturn void fault(CUresult result, const char *format,
                                                           ...);

/* A point in one thread's run, measured in the barriers that it has passed. */
typedef struct moment {
    u64 block_phase;
    u32 warp_phase;
    u32 thread;
} moment;

moment now(void);
CUcontext running_context(void);

/* Waits until each live lane in `mask` has come with the same mask and `instruction`. Then one of
 * them runs `settle`, if any, for all: offers[i] is what lane i offered, or null. */
void meet_warp(const char *instruction, u32 mask, void *offer, void (*settle)(void *const *offers));

/* matrix.c and groups.c */

f64 factor_term(factor_type type, u32 bits, u32 index); /* of those that a register holds */
u32 accumulated(factor_type type, u32 sum, f64 products);
void forget_products(void);

/* shared.c */

void open_shared(const launch *grid);
void clear_shared(void);
void close_shared(void);
u32 dynamic_shared_address(u32 low_bits); /* of which a matrix descriptor holds only those */
void check_shared(u32 address, size_t bytes);
void *reach_shared(u32 address, size_t bytes, action what);

/* access.c, copies.c and traffic.c */

/* The source of a cp.async, of which it reads only the first `used` bytes. */
const void *reach_source(u64 address, size_t bytes, size_t used, u32 site);
void forget_copies(u32 thread);
void count_access(u64 address, size_t bytes, action what, u32 site);

/* fiber.c */

/* Runs a thread's fiber until it yields. A new fiber starts in `body`, which never returns. */
void resume_fiber(u32 index, void (*body)(void));
void yield_fiber(void);
void discard_fibers(void);

#endif
