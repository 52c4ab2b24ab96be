/* What a warp's accesses would cost a GPU: sectors of global memory, and wavefronts of shared. */
#include "driver.h"

enum {
    SECTOR_BYTES = 32,
    BANKS = 32,
    BANK_BYTES = 4
};

typedef struct request {
    u64 address;
    u32 bytes;
    action what;
} request;

/* The lanes' requests to one space. The others are null. */
typedef const request *requests[WARP_SIZE];

static bool is_first_in_unit(const requests lanes, u32 first, u32 lane, u64 unit) {
    for (u32 other = first; other < lane; other++)
        if (lanes[other] && lanes[other]->address / unit == lanes[lane]->address / unit)
            return false;
    return true;
}

/* Accesses are aligned, so each lies in one sector, and two are the same or apart. */
static void count_sectors(const requests lanes, emulator_cost *cost) {
    long bytes = 0;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        if (lanes[lane]) {
            cost->actual += is_first_in_unit(lanes, 0, lane, SECTOR_BYTES);
            bytes += is_first_in_unit(lanes, 0, lane, 1) ? lanes[lane]->bytes : 0;
        }
    }
    cost->least += (bytes + SECTOR_BYTES - 1) / SECTOR_BYTES;
}

static bool reads_in_pairs(const requests lanes, u32 apart) {
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        if (lanes[lane] && lanes[lane ^ apart] &&
            lanes[lane]->address != lanes[lane ^ apart]->address)
            return false;
    return true;
}

/* Lanes are served in groups that ask for 128 bytes, or twice as many if they read in pairs. */
static u32 lanes_in_group(const requests lanes, const request *any) {
    u32 count = BANKS * BANK_BYTES / any->bytes;
    if (any->what == READ && (reads_in_pairs(lanes, 1) || reads_in_pairs(lanes, 2)))
        count *= 2;
    return count < WARP_SIZE ? count : WARP_SIZE;
}

/* A bank gives one word in each wavefront, to all who want it. Wide accesses are aligned, so two
 * clash in their first banks if in any. */
static long wavefronts_of_group(const requests lanes, u32 first, u32 count) {
    long words[BANKS] = {0}, most = 0;
    for (u32 lane = first; lane < first + count; lane++) {
        if (lanes[lane] && is_first_in_unit(lanes, first, lane, BANK_BYTES)) {
            const long wanted = ++words[lanes[lane]->address / BANK_BYTES % BANKS];
            most = wanted > most ? wanted : most;
        }
    }
    return most;
}

static void count_wavefronts(const requests lanes, const request *any, emulator_cost *cost) {
    const u32 count = lanes_in_group(lanes, any);
    for (u32 first = 0; first < WARP_SIZE; first += count) {
        const long wavefronts = wavefronts_of_group(lanes, first, count);
        cost->actual += wavefronts;
        cost->least += wavefronts > 0;
    }
}

/* Gives one of those that it finds, or null. */
static const request *select_space(void *const *offers, space wanted, requests lanes) {
    const request *any = NULL;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        const request *each = offers[lane];
        lanes[lane] = each && each->address >> SPACE_SHIFT == wanted ? each : NULL;
        any = lanes[lane] ? each : any;
    }
    return any;
}

static bool is_read(const request *any) {
    return any->what == READ || any->what == READ_MATRIX;
}

static void settle_requests(void *const *offers) {
    requests lanes;
    const request *any = select_space(offers, SPACE_global, lanes);
    if (any)
        count_sectors(lanes, is_read(any) ? &counters.sectors_read : &counters.sectors_written);
    any = select_space(offers, SPACE_shared, lanes);
    if (any)
        count_wavefronts(lanes, any,
                         is_read(any) ? &counters.wavefronts_read : &counters.wavefronts_written);
}

void count_access(u64 address, size_t bytes, action what, u32 site) {
    request own = {address, (u32)bytes, what};
    meet_warp("an access", converge(site), &own, settle_requests);
}

void begin_iteration(u32 site) {
    if (settings.counts_traffic)
        converge(site);
}
