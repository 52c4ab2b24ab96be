/* The CUDA skeleton of indexed ops that update. Such an op has:
 *   place(walk)               the offset of the element that a point updates
 *   gather(walk)              the point's `term`: all that doesn't depend on that element
 *   combine(walk, old, term)  its next value, as a `held`; which ignores `old` unless it `combines`
 *   enter, leave              which convert an `element` to a `held`, and back */
#include "cuda/indexed.h"
#include "cuda/item.h"

template <class Op>
WICK_INLINE typename Op::element wick_updated(wick_point<Op> &point, typename Op::element old,
                                              const typename Op::term &term) {
    return Op::leave(Op::combine(point, Op::enter(old), term));
}

/* No two lanes reach the same element, so a thread takes one, and walks its points in order. If the
 * op is atomic, every point is a lane. */
template <class Op> WICK_INLINE void wick_walk_updates(const wick_indexed_problem &call) {
    using element = typename Op::element;
    WICK_FOR_THREADS(number, call.lanes, 1) {
        const wick_point<Op> lane = wick_lane<Op>(call, number).reporting();
#pragma unroll 1
        for (wick_offset i = 0; i < (wick_offset)call.serial.extent; i++) {
            wick_point<Op> point = lane.template moved<WICK_SERIAL_AXES>(i);
            const typename Op::term term = Op::gather(point); /* first, to wait for no index */
            element &to = point.template element<element>(0, Op::place(point));
            if (!point.is_good)
                continue;
            if constexpr (Op::is_atomic) {
                if constexpr (sizeof(element) == 4)
                    atomicAdd((unsigned *)&to, (unsigned)wick_updated(point, 0, term));
                else
                    atomicAdd((unsigned long long *)&to, wick_updated(point, 0, term));
            } else {
                to = wick_updated(point, Op::combines ? to : element{}, term);
            }
        }
    }
}

/* The items of a sorted update. A point whose place is out of range has the index WICK_NOWHERE. */
struct wick_update_items {
    using item = wick_item<wick_offset>;
    const wick_indexed_problem &call;

    __device__ __forceinline__ bool has(wick_offset number) const {
        return number < (wick_offset)call.sorted.count;
    }

    /* A number outside the list gives `last`, whose key is no real item's. */
    __device__ __forceinline__ item operator[](wick_offset number) const {
        if (!WICK_OUTLINE_OF(call, has_narrow_items))
            return has(number) ? ((const item *)call.sorted.items)[number] : item::last();
        using narrow = wick_item<uint32_t>;
        const narrow own =
            has(number) ? ((const narrow *)call.sorted.items)[number] : narrow::last();
        return item::make((int32_t)own.key, (int32_t)own.index);
    }

    __device__ __forceinline__ void store(wick_offset number, item own) const {
        if (WICK_OUTLINE_OF(call, has_narrow_items))
            ((wick_item<uint32_t> *)call.sorted.items)[number] =
                wick_item<uint32_t>::make(own.key, own.index);
        else
            ((item *)call.sorted.items)[number] = own;
    }
};

/* Lists the points of one lane as items. The output's strides are such that a place is its key. */
template <class Op> WICK_INLINE void wick_list_keys(const wick_indexed_problem &call) {
    const wick_update_items items = {call};
    const auto find = [&](wick_offset number, wick_offset &index) {
        const wick_point<Op> first = wick_point<Op>::first(call, items.has(number));
        index = wick_divide(number, call.serial);
        return first.template moved<WICK_BATCH_AXES>(number).template moved<WICK_SERIAL_AXES>(
            index);
    };
    wick_offset stray = WICK_NOWHERE;
    WICK_FOR_THREADS(first, call.sorted.count, WICK_HELD) {
        wick_update_items::item held[WICK_HELD];
#pragma unroll
        for (int i = 0; i < WICK_HELD; i++) {
            wick_point<Op> point = find(first + i * WICK_INDEXED_THREADS, held[i].index);
            const bool is_inside = point.is_good;
            held[i].key = Op::place(point);
            if (!point.is_good)
                held[i] = {WICK_NOWHERE, point.offsets[0]};
            stray = is_inside != point.is_good ? first + i * WICK_INDEXED_THREADS : stray;
        }
#pragma unroll
        for (int i = 0; i < WICK_HELD; i++)
            if (items.has(first + i * WICK_INDEXED_THREADS))
                items.store(first + i * WICK_INDEXED_THREADS, held[i]);
    }
    wick_offset index;
    wick_point<Op> point = find(stray, index).reporting();
    Op::place(point);
}

/* The most slots of a size that fit in a block's shared memory. */
WICK_INLINE constexpr unsigned wick_slots_of(unsigned bytes, unsigned slots = WICK_UPDATE_SLOTS) {
    return slots * bytes <= 40 * 1024 ? slots : wick_slots_of(bytes, slots / 2);
}

/* Once the items are sorted, the points that reach one element are a run, in their own order. A
 * block takes a tile, which has a slot for each of some items and some lanes. All of its threads
 * gather the tile's terms. Then each run that starts there is combined by one thread for each lane,
 * which follows it as far as it goes, while the others gather. */
template <class Op> struct wick_runs {
    /* One for each point that a lane holds. */
    template <class T> struct several { T at[WICK_HELD]; };
    using element = typename Op::element;
    using terms = several<typename Op::term>;
    using totals = several<typename Op::held>;
    using item = wick_update_items::item;
    static constexpr unsigned THREADS = WICK_INDEXED_THREADS;
    static constexpr unsigned SLOTS =
        wick_slots_of(sizeof(terms) + sizeof(several<element>) + sizeof(wick_offset) + 1);
    static constexpr int OWN = (SLOTS - 1) / THREADS + 1; /* slots, of a thread */
    static constexpr int BURST = sizeof(terms) > 32 ? 1 : sizeof(terms) > 8 ? 4 : 8;

    /* Slots run across the lanes first. */
    struct tile {
        typename Op::term terms[WICK_HELD][SLOTS];
        element olds[WICK_HELD][SLOTS]; /* where a run starts */
        wick_offset keys[SLOTS + 1];    /* by item, from the one before the tile */
        bool is_good[SLOTS];
    };

    const wick_indexed_problem &call;
    const wick_update_items items;
    const unsigned bits; /* of a slot's lane */
    wick_point<Op> lane;

    __device__ __forceinline__ unsigned rows() const {
        return SLOTS >> bits;
    }

    /* The item of a tile that one of a thread's slots is for. */
    __device__ __forceinline__ unsigned row(int i) const {
        return (i * THREADS + threadIdx.x) >> bits;
    }

    __device__ __forceinline__ item item_of(wick_offset first, int i) const {
        return items[SLOTS >= THREADS || row(i) < rows() ? first + row(i) : WICK_NOWHERE];
    }

    __device__ __forceinline__ wick_point<Op> in_batch(wick_offset key, int held) const {
        const wick_offset batch = key >> (unsigned)call.sorted.place_bits;
        return lane.held(held).template moved<WICK_BATCH_AXES>(batch);
    }

    __device__ __forceinline__ wick_offset place(wick_offset key, int held) const {
        const int rank = WICK_OUTLINE_OF(call, place_rank);
        wick_offset offset = in_batch(key, held).offsets[0];
        key &= ((wick_offset)1 << (unsigned)call.sorted.place_bits) - 1;
#pragma unroll WICK_UNROLLED_AXES
        for (int i = 0; i < rank; i++)
            offset += (i + 1 == rank ? key : wick_divide(key, call.sorted.sizes[i])) *
                      (wick_offset)call.sorted.strides[i];
        return offset;
    }

    __device__ __forceinline__ void store(wick_offset key, const totals &total) const {
#pragma unroll
        for (int j = 0; j < WICK_HELD; j++)
            lane.template element<element>(0, place(key, j)) = Op::leave(total.at[j]);
    }

    /* Returns whether the item has terms. */
    __device__ __forceinline__ bool gather(item own, bool is_wanted, terms &gathered) const {
        bool is_good = true;
#pragma unroll
        for (int j = 0; j < WICK_HELD; j++) {
            wick_point<Op> point =
                in_batch(own.key, j).template moved<WICK_SERIAL_AXES>(own.index).reporting();
            point.is_good &= is_wanted & (own.index != WICK_NOWHERE);
            gathered.at[j] = Op::gather(point);
            is_good &= point.is_good;
        }
        return is_good;
    }

    /* If the last point's value stays, then only its thread has anything to store. */
    __device__ __forceinline__ void replace(wick_offset first) {
        item own[OWN];
        terms given[OWN];
        bool is_last[OWN];
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            own[i] = item_of(first, i);
            is_last[i] = items[first + row(i) + 1].key != own[i].key;
        }
#pragma unroll
        for (int i = 0; i < OWN; i++)
            is_last[i] &= gather(own[i], true, given[i]);
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            totals total;
#pragma unroll
            for (int j = 0; j < WICK_HELD; j++)
                total.at[j] = Op::combine(lane, {}, given[i].at[j]);
            if (is_last[i])
                store(own[i].key, total);
        }
    }

    /* Fills a tile, between barriers. If it only `continues` a key's run, it skips the others. */
    template <bool continues>
    __device__ __forceinline__ void fill(tile &room, wick_offset first, wick_offset key) const {
        item own[OWN];
        wick_offset before[OWN];
        terms given[OWN];
        several<element> olds[OWN];
        bool is_good[OWN];
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            own[i] = item_of(first, i);
            before[i] = continues ? key : items[first + row(i) - 1].key;
        }
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            const bool starts = (own[i].key != before[i]) & (own[i].key != WICK_NOWHERE);
            is_good[i] = gather(own[i], !continues || !starts, given[i]);
#pragma unroll
            for (int j = 0; !continues && j < WICK_HELD; j++)
                olds[i].at[j] = lane.load(0, place(own[i].key, j), starts, element{});
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < OWN && (SLOTS >= THREADS || threadIdx.x < SLOTS); i++) {
            const unsigned slot = i * THREADS + threadIdx.x;
#pragma unroll
            for (int j = 0; j < WICK_HELD; j++) {
                room.terms[j][slot] = given[i].at[j];
                if (!continues)
                    room.olds[j][slot] = olds[i].at[j];
            }
            room.is_good[slot] = is_good[i];
            if (slot == row(i) << bits)
                room.keys[row(i) + 1] = own[i].key;
        }
        if (threadIdx.x == 0)
            room.keys[0] = before[0];
        __syncthreads();
    }

    __device__ __forceinline__ void take(const tile &room, unsigned slot, totals &total) const {
        wick_point<Op> point = lane;
        point.is_good = room.is_good[slot];
#pragma unroll
        for (int j = 0; j < WICK_HELD; j++) {
            const auto next = Op::combine(point, total.at[j], room.terms[j][slot]);
            total.at[j] = point.is_good ? next : total.at[j];
        }
    }

    /* Combines a run's terms from one slot on, and returns whether they reach the tile's end. */
    __device__ __forceinline__ bool fold(const tile &room, unsigned slot, totals &total) const {
        const wick_offset *const keys = room.keys + 1;
        unsigned last = slot >> bits;
        const wick_offset key = keys[last];
        if (last + 1 < rows() && keys[last + 1] == key) {
#pragma unroll 1
            for (unsigned step = rows() / 2; step > 0; step /= 2)
                last += last + step < rows() && keys[last + step] == key ? step : 0;
        }
        unsigned count = last + 1 - (slot >> bits);
#pragma unroll 1
        for (; count >= BURST; count -= BURST, slot += BURST << bits) {
#pragma unroll
            for (unsigned i = 0; i < BURST; i++)
                take(room, slot + (i << bits), total);
        }
#pragma unroll 1
        for (; count > 0; count--, slot += 1u << bits)
            take(room, slot, total);
        return last + 1 == rows();
    }

    __device__ __forceinline__ void combine(wick_offset first) const {
        __shared__ tile room;
        totals total = {};
        bool is_open = false; /* this thread has the tile's last run */
        fill<false>(room, first, 0);
#pragma unroll 1
        for (unsigned slot = threadIdx.x; lane.is_good && slot < SLOTS; slot += THREADS) {
            const wick_offset key = room.keys[(slot >> bits) + 1];
            if (key == room.keys[slot >> bits] || key == WICK_NOWHERE)
                continue;
#pragma unroll
            for (int j = 0; j < WICK_HELD; j++)
                total.at[j] = Op::enter(room.olds[j][slot]);
            is_open = fold(room, slot, total);
            if (!is_open)
                store(key, total);
        }
        const wick_offset key = room.keys[rows()];
        bool goes_on =
            key != room.keys[0] && key != WICK_NOWHERE && items[first + rows()].key == key;
#pragma unroll 1
        while (goes_on) {
            first += rows();
            goes_on = items[first + rows()].key == key;
            fill<true>(room, first, key);
            if (is_open)
                fold(room, threadIdx.x & ((1u << bits) - 1), total);
        }
        if (is_open)
            store(key, total);
    }
};

template <class Op> WICK_INLINE void wick_apply_runs(const wick_indexed_problem &call) {
    const unsigned bits = WICK_OUTLINE_OF(call, width_bits), rows = wick_runs<Op>::SLOTS >> bits;
    constexpr unsigned tiles = WICK_UPDATE_SLOTS / wick_runs<Op>::SLOTS; /* in a task */
    const uint64_t tasks = (((call.sorted.count - 1) << bits) / WICK_UPDATE_SLOTS + 1) *
                           (((call.lanes - 1) >> bits) + 1);
#pragma unroll 1
    for (wick_offset task = blockIdx.x; task < tasks; task += gridDim.x) {
        wick_offset outer = task;
        const wick_offset inner = wick_divide(outer, call.sorted.tasks);
        const wick_offset lane =
            (bits ? inner : outer) << bits | (threadIdx.x & ((1u << bits) - 1));
        wick_runs<Op> runs = {call, {call}, bits, wick_lane<Op>(call, lane)};
        runs.lane.is_good = lane < (wick_offset)call.lanes;
#pragma unroll 1
        for (unsigned tile = 0; tile < tiles; tile++) {
            const wick_offset first = ((bits ? outer : inner) * tiles + tile) * rows;
            if constexpr (Op::combines)
                runs.combine(first);
            else
                runs.replace(first);
        }
    }
}

/* The copy of x that an update starts from. */
struct wick_plain_copy {
    enum {
        accesses = 2,
        loops = 1,
        copied = 1
    };

    template <class Walk> WICK_INLINE wick_offset source(Walk &walk) {
        return walk.offsets[copied];
    }
};

template <class Op> using wick_entering = wick_copying<wick_plain_copy, typename Op::element>;

#define WICK_entering(Op)                                                                          \
    WICK_INDEXED_KERNEL(Op##_entering, wick_indexed_elements<wick_entering<Op>>)
#define WICK_entering_packs(Op)                                                                    \
    WICK_INDEXED_KERNEL(Op##_entering_packs, wick_indexed_elements<wick_packs_of<wick_plain_copy>>)
#define WICK_updates(Op) WICK_INDEXED_KERNEL(Op##_updates, wick_walk_updates<Op>)
#define WICK_keys(Op) WICK_INDEXED_KERNEL(Op##_keys, wick_list_keys<Op>)
#define WICK_runs(Op) WICK_INDEXED_KERNEL(Op##_runs, wick_apply_runs<Op>)
#define WICK_wide_runs(Op) WICK_INDEXED_KERNEL(Op##_wide_runs, wick_apply_runs<Op::wide>)
