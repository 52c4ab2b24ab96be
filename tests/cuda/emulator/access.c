/* The checks on every load and store that a kernel makes. */
#include <inttypes.h>

#include "driver.h"

static const char *const verbs[] = {[READ] = "read",
                                    [WRITE] = "write",
                                    [ATOMIC] = "update",
                                    [READ_MATRIX] = "ldmatrix",
                                    [START_COPY] = "cp.async"};

static _Noreturn void bad_access(CUresult result, u64 address, size_t bytes, action what,
                                 const char *reason) {
    fault(result, "a %zu-byte %s at %#" PRIx64 " %s", bytes, verbs[what], address, reason);
}

static space checked_space(space expected, u64 address, size_t bytes, action what) {
    u64 actual = address >> SPACE_SHIFT;
    if (actual == SPACE_any || actual > SPACE_shared)
        bad_access(CUDA_ERROR_ILLEGAL_ADDRESS, address, bytes, what, "is not a device address");
    if (expected && expected != (actual == SPACE_table ? SPACE_global : actual))
        bad_access(CUDA_ERROR_ILLEGAL_ADDRESS, address, bytes, what, "is in another space");
    if (address & (bytes - 1))
        bad_access(CUDA_ERROR_MISALIGNED_ADDRESS, address, bytes, what, "is misaligned");
    return (space)actual;
}

static void *reach_global(u64 address, size_t bytes, action what) {
    void *memory = find_global(running_context(), address, bytes);
    if (!memory)
        bad_access(CUDA_ERROR_ILLEGAL_ADDRESS, address, bytes, what,
                   "is outside this device's allocations");
    if (bytes == 16)
        ++*(what == READ ? &counters.wide_reads : &counters.wide_writes);
    return memory;
}

static void *reach_in(space actual, u64 address, size_t bytes, action what, u32 site) {
    /* Tables, parameters and local arrays are C arrays, which AddressSanitizer guards. */
    if (actual != SPACE_global && actual != SPACE_shared)
        return (void *)(address - ADDRESS(actual, 0));
    if (settings.counts_traffic)
        count_access(address, bytes, what, site);
    return actual == SPACE_global ? reach_global(address, bytes, what)
                                  : reach_shared((u32)address, bytes, what);
}

void *reach(space expected, u64 address, size_t bytes, action what, u32 site) {
    if (expected == SPACE_shared) /* its addresses may have lived in 32-bit registers */
        address = ADDRESS(SPACE_shared, (u32)address);
    return reach_in(checked_space(expected, address, bytes, what), address, bytes, what, site);
}

const void *reach_source(u64 address, size_t bytes, size_t used, u32 site) {
    return reach_in(checked_space(SPACE_global, address, bytes, READ), address, used, READ, site);
}
