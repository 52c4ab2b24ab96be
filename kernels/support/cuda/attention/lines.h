/* Finding a unit's keys or its values, which may lie in pages and be quantized. */
#include "cuda/attention/task.h"

/* In place of the offset of a line that has a stray index, or is not wanted. */
constexpr int64_t WICK_NO_LINE = (int64_t)1 << 63;

template <class Task, int which> struct wick_cache_lines {
    typedef typename Task::Op Op;
    static constexpr int access = which;
    static constexpr bool has_keys = access == WICK_ATTENTION_K;
    static constexpr bool is_paged = has_keys ? (bool)Op::has_paged_keys : Op::has_paged_values;
    static constexpr bool is_wide = Task::wide >> access & 1;
    typedef typename wick_choice<has_keys, typename Task::Key, typename Task::Value>::type T;
    typedef
        typename wick_choice<has_keys, wick_of_keys::format, wick_of_values::format>::type Format;
    static constexpr bool is_quantized = !wick_is_same<Format, void>;

    const Task &task;
    const char *const origin = task.call.origins[access];
    const int64_t pitch = task.problem.strides[access].key;
    const int64_t step = task.problem.strides[access].column;
    const int64_t columns = has_keys ? task.problem.dim : task.problem.value_dim;
    const typename Task::Walk walk = task.walk_to(task.first_row);
    int64_t start = 0;   /* without pages, the offset of line 0 */
    wick_key stray = -1; /* a key that `report` has yet to complain of */

    __device__ __forceinline__ int64_t locate(wick_key key, bool is_wanted, bool reports) const {
        typename Task::Walk own = walk;
        own.is_good = is_wanted & (columns > 0), own.reports = reports;
        const int64_t offset = has_keys ? Op::locate_key(own, key) : Op::locate_value(own, key);
        return own.is_good ? offset : WICK_NO_LINE;
    }

    /* Leaves a run no keys if they cannot be found. */
    __device__ __forceinline__ void begin(wick_keys &run) {
        if constexpr (!is_paged && (has_keys || Op::has_values)) {
            start = locate(0, !run.is_empty(), true);
            run.end = start == WICK_NO_LINE && columns > 0 ? run.first : run.end;
        }
    }

    /* Without pages, a line that is not wanted may still be given an offset. */
    __device__ __forceinline__ int64_t find(wick_key key, bool is_wanted = true) {
        if constexpr (!is_paged)
            return start + key * pitch;
        const int64_t offset = locate(key, is_wanted, false);
        stray = is_wanted & (offset == WICK_NO_LINE) ? key : stray;
        return offset;
    }

    WICK_INLINE bool is_found(int64_t offset) {
        return !is_paged || offset != WICK_NO_LINE;
    }

    __device__ __forceinline__ void report() const {
        if (is_paged && stray >= 0)
            locate(stray, true, true);
    }

    __device__ __forceinline__ void read_unit(int64_t offset, uint32_t number,
                                              wick_unit &to) const {
        constexpr uint32_t count = Format::block / WICK_UNIT_TERMS;
        constexpr int widest = is_wide ? wick_widest_load(Format::bytes) : 0;
        Format::template read<wick_greater<widest, Format::alignment>, widest == 1>(
            origin + offset + (uint64_t)(number / count) * Format::bytes, number % count, to);
    }

    __device__ __forceinline__ T read(int64_t offset, int64_t column) const {
        if constexpr (is_quantized) {
            wick_unit unit;
            read_unit(offset, column / WICK_UNIT_TERMS, unit);
            return wick_value_of<Format>(unit, column % WICK_UNIT_TERMS);
        } else {
            return *(const T *)(origin + offset + column * step);
        }
    }
};

/* Both, for the run of keys that a block takes. */
template <class Task> struct wick_cache {
    wick_cache_lines<Task, WICK_ATTENTION_K> keys;
    wick_cache_lines<Task, WICK_ATTENTION_V> values;
    wick_keys run;

    __device__ __forceinline__ wick_cache(const Task &task, wick_keys own)
        : keys{task}, values{task}, run(own) {
        keys.begin(run);
        values.begin(run);
    }

    __device__ __forceinline__ void report() const {
        keys.report();
        values.report();
    }
};
