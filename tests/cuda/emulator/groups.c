/* wgmma, after the PTX manual's "Asynchronous Warpgroup Level Matrix Operations". Each warp makes
 * its 16 rows at once. It reads its factors again when it waits for them, so a tile that is written
 * while they should be under way is a fault. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum {
    WARP_ROWS = 16,
    MOST_COLUMNS = 256,
    TERM_BYTES = 32,
    CHUNK = 16,
    MOST_PENDING = 64
};

typedef struct product {
    u64 a, b;
    u32 columns;
    factor_type type;
    u32 keeps, turns_a, turns_b, group;
} product;

typedef struct offer {
    product product;
    u32 a[4], *sums;
} offer;

static u32 sums[MOST_THREADS][MOST_COLUMNS / 2];

static struct queue {
    product pending[MOST_PENDING];
    u32 count, committed;
} queues[MOST_THREADS / WARP_SIZE];

static struct queue *own_queue(void) {
    return &queues[now().thread / WARP_SIZE];
}

void forget_products(void) {
    for (size_t i = 0; i < MOST_THREADS / WARP_SIZE; i++)
        queues[i].count = 0;
}

u32 *own_group_sums(void) {
    return sums[now().thread];
}

/* A byte of a row, where rows are lines or, if the factor is turned, terms. */
static const u32 *find_chunk(u64 descriptor, u32 row, u32 byte) {
    const u32 start = descriptor % 0x4000 * 16, next_panel = (descriptor >> 16) % 0x4000 * 16;
    const u32 next_eight = (descriptor >> 32) % 0x4000 * 16, pitch = 256 >> (descriptor >> 62);
    if (pitch == 256 || descriptor >> 46 & 0xffff)
        fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a matrix with no swizzle, or with a base offset");
    const u32 address =
        start + byte / pitch * next_panel + row / 8 * next_eight + row % 8 * pitch + byte % pitch;
    const u32 swizzled = address ^ address / 128 % (pitch / CHUNK) * CHUNK;
    return reach_shared(dynamic_shared_address(swizzled), CHUNK, READ_MATRIX);
}

/* With no `values` it only touches the memory. */
static void read_factor(const product *p, u64 descriptor, bool is_turned, u32 first, u32 lines,
                        f64 (*values)[TERM_BYTES]) {
    const u32 size = p->type == FACTOR_f16 || p->type == FACTOR_bf16 ? 2 : 1, each = CHUNK / size;
    for (u32 line = 0; line < lines; line += is_turned ? each : 1)
        for (u32 term = 0; term < TERM_BYTES / size; term += is_turned ? 1 : each) {
            const u32 *words = is_turned ? find_chunk(descriptor, term, (first + line) * size)
                                         : find_chunk(descriptor, first + line, term * size);
            for (u32 i = 0; values && i < each; i++)
                values[line + (is_turned ? i : 0)][term + (is_turned ? 0 : i)] =
                    factor_term(p->type, words[i * size / 4], i % (4 / size));
        }
}

static void read_factors(const product *p, f64 (*a)[TERM_BYTES], f64 (*b)[TERM_BYTES]) {
    if (p->a)
        read_factor(p, p->a, p->turns_a, now().thread / WARP_SIZE % 4 * WARP_ROWS, WARP_ROWS, a);
    read_factor(p, p->b, p->turns_b, 0, p->columns, b);
}

static void settle(void *const *offers) {
    static f64 a[WARP_ROWS][TERM_BYTES], b[MOST_COLUMNS][TERM_BYTES];
    const product *p = offers[0];
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        const offer *own = offers[lane];
        if (!own || memcmp(own, p, sizeof *p) != 0)
            fault(CUDA_ERROR_LAUNCH_FAILED, "lanes 0 and %u are not at the same wgmma", lane);
        for (u32 i = 0; i < 8; i++)
            a[i / 2 % 2 * 8 + lane / 4][i / 4 * 8 + lane % 4 * 2 + i % 2] =
                factor_term(p->type, own->a[i / 2], i % 2);
    }
    read_factors(p, a, b);
    const u32 terms = p->type == FACTOR_f16 || p->type == FACTOR_bf16 ? 16 : 32;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        u32 *own = ((const offer *)offers[lane])->sums;
        for (u32 i = 0; i < p->columns / 2; i++) {
            const f64 *row = a[i / 2 % 2 * 8 + lane / 4];
            const f64 *column = b[i / 4 * 8 + lane % 4 * 2 + i % 2];
            f64 products = 0;
            for (u32 k = 0; k < terms; k++)
                products += row[k] * column[k];
            own[i] = accumulated(p->type, p->keeps ? own[i] : 0, products);
        }
    }
    struct queue *queue = own_queue();
    if (queue->count == MOST_PENDING)
        fault(CUDA_ERROR_LAUNCH_FAILED, "%d wgmmas that are not waited for", MOST_PENDING);
    queue->pending[queue->count] = *p;
    queue->pending[queue->count++].group = queue->committed;
}

void multiply_in_group(u32 columns, factor_type type, bool keeps, bool turns_a, bool turns_b, u64 a,
                       u64 b, u32 a0, u32 a1, u32 a2, u32 a3) {
    if (special.ntid.x % (4 * WARP_SIZE))
        fault(CUDA_ERROR_LAUNCH_FAILED, "wgmma in a block of %u threads", special.ntid.x);
    offer own = {
        {a, b, columns, type, keeps, turns_a, turns_b, 0}, {a0, a1, a2, a3}, own_group_sums()};
    meet_warp("wgmma", UINT32_MAX, &own, settle);
}

static void settle_commit(void *const *offers) {
    (void)offers;
    own_queue()->committed++;
}

void commit_products(void) {
    meet_warp("wgmma.commit_group", UINT32_MAX, NULL, settle_commit);
}

static void settle_wait(void *const *offers) {
    struct queue *queue = own_queue();
    u32 kept = 0;
    for (const product *p = queue->pending; p < queue->pending + queue->count; p++) {
        if (p->group + *(const u32 *)offers[0] < queue->committed)
            read_factors(p, NULL, NULL);
        else
            queue->pending[kept++] = *p;
    }
    queue->count = kept;
}

void await_products(u32 groups_left) {
    meet_warp("wgmma.wait_group", UINT32_MAX, &groups_left, settle_wait);
}
