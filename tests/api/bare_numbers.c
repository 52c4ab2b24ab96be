/* Initializers that every compiler must take in silence, and with a FORM, one that none may. */
#include <wick/wick.h>

void use(const void *options);

void initialize(void) {
    wick_sum_options zeros = {0}, sized = {sizeof sized}, first = {sizeof first, wick_int(0)};
    wick_param none = {0}, axis = {"axis", wick_int(0)};
    use(&zeros), use(&sized), use(&first), use(&none), use(&axis);
#if FORM == 1
    wick_sum_options bare = {sizeof bare, BARE};
#elif FORM == 2
    wick_leaky_relu_options bare = {.slope = BARE};
#elif FORM == 3
    wick_param bare = {"axis", BARE};
#elif FORM == 4
    const void *bare = WICK_OPTIONS(wick_sum_options, .axis = BARE);
#endif
}
