/* The scheduler. Blocks run one at a time, and each warp runs as far ahead as barriers let it. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

typedef enum state {
    EXITED,
    READY,
    AT_SITE,
    AT_MEETING,
    AT_BARRIER
} state;

typedef struct thread {
    state state;
    u32 warp_phase;
    u32 site;                /* at a site */
    u32 mask;                /* after a site, and at a meeting */
    const char *instruction; /* these two at a meeting; this until it is settled */
    void *offer;
} thread;

struct special special;

static const launch *running_grid;
static CUresult outcome;
static thread threads[MOST_THREADS];
static triple positions[MOST_THREADS];
static u32 running;
static u64 block_phase;
static u32 votes, votes_at_last_barrier;

moment now(void) {
    return (moment){block_phase, threads[running].warp_phase, running};
}

CUcontext running_context(void) {
    return running_grid->work.context;
}

static void report(CUresult result, const char *reason) {
    triple block = special.ctaid;
    outcome = refuse(result, "%s, block (%u, %u, %u), thread %u: %s", running_grid->kernel->name,
                     block.x, block.y, block.z, running, reason);
}

void fault(CUresult result, const char *format, ...) {
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    report(result, reason);
    yield_fiber();
    abort(); /* the fiber has been discarded */
}

void trap(void) {
    fault(CUDA_ERROR_LAUNCH_FAILED, "trap");
}

static void suspend(state why) {
    threads[running].state = why;
    yield_fiber();
}

u32 sync_block(bool vote) {
    votes += vote;
    suspend(AT_BARRIER);
    return votes_at_last_barrier;
}

u32 converge(u32 site) {
    threads[running].site = site;
    suspend(AT_SITE);
    return threads[running].mask;
}

void meet_warp(const char *instruction, u32 mask, void *offer,
               void (*settle)(void *const *offers)) {
    if (!(mask >> special.laneid & 1))
        fault(CUDA_ERROR_LAUNCH_FAILED, "%s with mask %#x, which omits the lane", instruction,
              mask);
    threads[running].instruction = instruction;
    threads[running].mask = mask;
    threads[running].offer = offer;
    suspend(AT_MEETING);
    if (!settle || !threads[running].instruction)
        return;
    /* This lane is the first to go on, so the others' offers are still where they left them. */
    thread *warp = &threads[running - special.laneid];
    void *offers[WARP_SIZE] = {0};
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        if (mask >> lane & 1 && warp[lane].state != EXITED) {
            offers[lane] = warp[lane].offer;
            warp[lane].instruction = NULL;
        }
    }
    settle(offers);
}

/* Shuffles and votes meet too, but only this orders memory. */
void sync_warp(u32 mask) {
    meet_warp("bar.warp.sync", mask, NULL, NULL);
    threads[running].warp_phase++;
}

static void thread_body(void) {
    for (;;) {
        running_grid->kernel->run(running_grid->params);
        suspend(EXITED);
    }
}

static triple position(u64 index, triple size) {
    return (triple){(u32)(index % size.x), (u32)(index / size.x % size.y),
                    (u32)(index / size.x / size.y)};
}

static void resume(u32 index) {
    running = index;
    special.tid = positions[index];
    special.laneid = index % WARP_SIZE;
    resume_fiber(index, thread_body);
}

/* Which of `count` things goes i-th. A prime step visits each once. */
static u64 in_order(order how, u64 i, u64 count) {
    const u64 prime = 2654435761;
    if (how == ORDER_SHUFFLED && count == WARP_SIZE) /* the same, without a long division */
        return (i * prime + WARP_SIZE / 2) % WARP_SIZE;
    if (how == ORDER_SHUFFLED)
        return (u64)(((u128)i * prime + count / 2) % count);
    return how == ORDER_FORWARD ? i : count - 1 - i;
}

static bool all_have_come(const thread *warp, const thread *host) {
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        const thread *guest = &warp[lane];
        if (host->mask >> lane & 1 && guest->state != EXITED &&
            (guest->state != AT_MEETING || guest->mask != host->mask ||
             guest->instruction != host->instruction))
            return false;
    }
    return true;
}

/* Lets the lanes at the earliest site go on, if any are at one. */
static bool open_site(thread *warp) {
    u32 earliest = UINT32_MAX, mask = 0;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        if (warp[lane].state == AT_SITE && warp[lane].site <= earliest) {
            mask = (warp[lane].site == earliest ? mask : 0) | 1U << lane;
            earliest = warp[lane].site;
        }
    }
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        if (mask >> lane & 1) {
            warp[lane].state = READY;
            warp[lane].mask = mask;
        }
    }
    return mask != 0;
}

/* Lets one complete meeting go on, or else a site. Meetings that can never be complete are a fault.
 */
static bool open_meeting(u32 first) {
    thread *warp = &threads[first];
    const thread *stuck = NULL;
    for (const thread *host = warp; host < warp + WARP_SIZE; host++) {
        if (host->state != AT_MEETING)
            continue;
        if (!all_have_come(warp, host)) {
            stuck = host;
            continue;
        }
        for (u32 lane = 0; lane < WARP_SIZE; lane++)
            if (host->mask >> lane & 1 && warp[lane].state == AT_MEETING)
                warp[lane].state = READY;
        return true;
    }
    if (open_site(warp))
        return true;
    if (stuck) {
        running = (u32)(stuck - threads);
        report(CUDA_ERROR_LAUNCH_FAILED, "deadlock: lanes named in a mask never come");
    }
    return false;
}

static void run_warp(u32 first, order how) {
    do {
        for (u32 i = 0; i < WARP_SIZE && !outcome; i++) {
            u32 index = first + (u32)in_order(how, i, WARP_SIZE);
            if (threads[index].state == READY)
                resume(index);
        }
    } while (!outcome && open_meeting(first));
}

/* Threads that have exited count as having arrived. */
static bool open_barrier(u32 count) {
    votes_at_last_barrier = votes;
    votes = 0;
    bool any = false;
    for (thread *each = threads; each < threads + count; each++) {
        if (each->state == AT_BARRIER) {
            *each = (thread){.state = READY};
            any = true;
        }
    }
    return any;
}

static void run_block(order how) {
    u32 count = special.ntid.x * special.ntid.y * special.ntid.z;
    u32 warps = (count + WARP_SIZE - 1) / WARP_SIZE;
    for (u32 i = 0; i < warps * WARP_SIZE; i++) {
        threads[i] = (thread){.state = i < count ? READY : EXITED};
        forget_copies(i);
    }
    votes = 0;
    forget_products();
    clear_shared();
    do {
        block_phase++;
        for (u32 i = 0; i < warps; i++)
            run_warp((u32)in_order(how, i, warps) * WARP_SIZE, how);
    } while (!outcome && open_barrier(count));
}

static order order_of_turn(u64 turn) {
    return settings.order == ORDER_EACH ? (order)(turn % ORDER_EACH) : settings.order;
}

CUresult run_grid(const launch *grid) {
    static u64 launch_number;
    running_grid = grid;
    outcome = CUDA_SUCCESS;
    special.nctaid = grid->grid;
    special.ntid = grid->block;
    for (u32 i = 0; i < grid->block.x * grid->block.y * grid->block.z; i++)
        positions[i] = position(i, grid->block);
    open_shared(grid);
    u64 blocks = (u64)grid->grid.x * grid->grid.y * grid->grid.z;
    for (u64 i = 0; i < blocks && !outcome; i++) {
        special.ctaid = position(in_order(order_of_turn(launch_number), i, blocks), grid->grid);
        run_block(order_of_turn(launch_number + i));
    }
    launch_number++;
    close_shared();
    if (outcome)
        discard_fibers();
    return outcome;
}
