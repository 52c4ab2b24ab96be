/* The checks on every load and store that a kernel makes. */
#include <inttypes.h>

#include "driver.h"

static const char *const verbs[] = {[READ] = "read", [WRITE] = "write", [ATOMIC] = "update"};

static _Noreturn void bad_access(CUresult result, u64 address, size_t bytes, action what,
                                 const char *reason) {
    fault(result, "a %zu-byte %s at %#" PRIx64 " %s", bytes, verbs[what], address, reason);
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

void *reach(space expected, u64 address, size_t bytes, action what) {
    if (expected == SPACE_shared) /* its addresses may have lived in 32-bit registers */
        address = ADDRESS(SPACE_shared, (u32)address);
    u64 actual = address >> SPACE_SHIFT;
    if (actual == SPACE_any || actual > SPACE_shared)
        bad_access(CUDA_ERROR_ILLEGAL_ADDRESS, address, bytes, what, "is not a device address");
    if (expected && expected != (actual == SPACE_table ? SPACE_global : actual))
        bad_access(CUDA_ERROR_ILLEGAL_ADDRESS, address, bytes, what, "is in another space");
    if (address & (bytes - 1))
        bad_access(CUDA_ERROR_MISALIGNED_ADDRESS, address, bytes, what, "is misaligned");
    if (actual == SPACE_global)
        return reach_global(address, bytes, what);
    if (actual == SPACE_shared)
        return reach_shared((u32)address, bytes, what);
    /* Tables, parameters and local arrays are C arrays, which AddressSanitizer guards. */
    return (void *)(address - ADDRESS(actual, 0));
}
