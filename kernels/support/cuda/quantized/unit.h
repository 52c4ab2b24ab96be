/* A thread reads a unit of 32 codes at a time, through the struct that is generated from the
 * format. Its `read` is the same code for every unit, so warps don't diverge. */
#include "cuda/product/stage.h"

struct alignas(8) wick_group_floats {
    float scale, bias;
};

typedef wick_pack<wick_group_floats, 2> wick_unit_floats; /* for each half */

/* An element has the value scale * level - bias; or if Format::bias_is_zero, scale * (level -
 * bias). Its level is its code + Format::least, unless the levels are floats. */
struct wick_unit {
    uint32_t codes[8]; /* signed bytes */
    wick_unit_floats floats;
};

/* What generated readers are written with. */

/* These loads have no side effects, so neighbours that share one get it once. */

WICK_INLINE uint32_t wick_load_word(const char *from) {
    uint32_t word;
    asm("ld.global.nc.u32 %0, [%1];" : "=r"(word) : "l"(__cvta_generic_to_global(from)));
    return word;
}

WICK_INLINE wick_pack<uint32_t, 4> wick_load_words(const char *from) {
    wick_pack<uint32_t, 4> words;
    asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(words.lane[0]), "=r"(words.lane[1]), "=r"(words.lane[2]), "=r"(words.lane[3])
        : "l"(__cvta_generic_to_global(from)));
    return words;
}

/* Word `number` from any address on, out of the two aligned ones that it may overlap. */
template <int number> WICK_INLINE uint32_t wick_fetch_across(const char *from) {
    const uint32_t past = (uint32_t)(uint64_t)from % 4, short_by = (4 - past) % 4;
    const char *aligned = from + short_by + 4 * number;
    return __byte_perm(wick_load_word(number > 0 ? aligned - 4 : from - past),
                       wick_load_word(aligned), 0x7654 - 0x1111 * short_by);
}

/* Four bytes from `at` bytes past an address that is a multiple of `alignment`. Only `size` of them
 * are sure to be read. If the tensor is `in_words`, any word that it overlaps may be read whole. */
template <int alignment, bool in_words, int at, int size>
WICK_INLINE uint32_t wick_fetch(const char *base) {
    if constexpr (in_words && size == 4)
        return wick_fetch_across<at / 4>(base + at % 4);
    constexpr int piece = wick_lesser<alignment, 4>;
    uint32_t word = 0;
#pragma unroll
    for (int first = at / piece * piece; first < at + size; first += piece) {
        uint32_t part;
        if constexpr (alignment == 16)
            part = wick_load_words(base + first / 16 * 16).lane[first / 4 % 4];
        else if constexpr (piece == 4)
            part = *(const uint32_t *)(base + first);
        else
            part = piece == 2 ? *(const uint16_t *)(base + first) : (uint8_t)base[first];
        word |= first < at ? part >> 8 * (at - first) : part << 8 * (first - at);
    }
    return word;
}

/* One of up to eight numbers. Their bytes make two tables, which one instruction each looks in. */
template <int... numbers> WICK_INLINE int wick_pick(int index) {
    uint64_t low = 0, high = 0;
    int shift = 0;
    ((low |= (uint64_t)(numbers & 0xff) << shift, high |= (uint64_t)(numbers >> 8) << shift,
      shift += 8),
     ...);
    const auto look_in = [&](uint64_t table) {
        return table ? __byte_perm((uint32_t)table, (uint32_t)(table >> 32), index) & 0xff : 0;
    };
    return look_in(low) | look_in(high) << 8;
}

/* Replaces each byte, which is below 16, by an entry of a table. A shorter table is repeated, and
 * takes one permutation for three. */
WICK_INLINE uint32_t wick_look_up(uint32_t x, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t nibbles = __byte_perm(x | x >> 4, 0, 0x20), low = nibbles & 0x7777;
    if (a == c && b == d)
        return __byte_perm(a, b, nibbles);
    return __byte_perm(__byte_perm(a, b, low), __byte_perm(c, d, low),
                       0x3210 | (nibbles >> 1 & 0x4444));
}

template <class Format> WICK_INLINE float wick_scale_level(float level, wick_group_floats group) {
    if (Format::bias_is_zero)
        return __fmul_rn(__fsub_rn(level, group.bias), group.scale);
    const float value = __fmul_rn(level, group.scale);
    return Format::has_bias ? __fsub_rn(value, group.bias) : value;
}

template <class Format> WICK_INLINE float wick_value_of(int8_t code, wick_group_floats group) {
    return wick_scale_level<Format>(Format::level(code), group);
}

/* It picks by permuting bytes, as an index would put the unit in local memory. */
template <class Format> WICK_INLINE float wick_value_of(const wick_unit &unit, int element) {
    const auto pick = [&](int bit, uint32_t low, uint32_t high) {
        return __byte_perm(low, high, element & bit ? 0x7654 : 0x3210);
    };
    const auto pick_float = [&](float low, float high) {
        return Format::group > 16
                   ? low
                   : __uint_as_float(pick(16, __float_as_uint(low), __float_as_uint(high)));
    };
    const auto eighth = [&](int i) {
        return __byte_perm(unit.codes[2 * i], unit.codes[2 * i + 1], element & 7);
    };
    const wick_group_floats low = unit.floats.lane[0], high = unit.floats.lane[1];
    return wick_value_of<Format>(
        (int8_t)pick(16, pick(8, eighth(0), eighth(1)), pick(8, eighth(2), eighth(3))),
        {pick_float(low.scale, high.scale), pick_float(low.bias, high.bias)});
}

/* The same unit of some of w's columns, which are `apart` from each other. */
template <class Task, class Format, int columns, int apart> struct wick_column_units {
    typedef typename Task::Index Index;
    const Task &task;
    Index starts[columns];
    wick_unit units[columns];

    __device__ __forceinline__ wick_column_units(const Task &task, int first_column) : task(task) {
#pragma unroll
        for (int i = 0; i < columns; i++)
            starts[i] = task.template line<WICK_W>(first_column + i * apart).offset;
    }

    template <int alignment, bool in_words> __device__ __forceinline__ void read(Index number) {
        constexpr uint32_t count = Format::block / WICK_UNIT_TERMS;
#pragma unroll
        for (int i = 0; i < columns; i++)
            Format::template read<alignment, in_words>(
                task.launch.data[WICK_W] + (Index)(starts[i] + number / count * Format::bytes),
                (int)(number % count), units[i]);
    }

    /* Past the last unit, that is read again. */
    __device__ __forceinline__ void load(Index term) {
        constexpr int widest = wick_widest_load(Format::bytes);
        const Index number = min(term, task.end_term - 1) / WICK_UNIT_TERMS;
        if ((widest == 1 || widest > Format::alignment) && task.launch.wide >> WICK_W & 1)
            read<wick_greater<widest, Format::alignment>, widest == 1>(number);
        else
            read<Format::alignment, false>(number);
    }
};

/* What the packers of such a w share. Each thread has one unit of a few columns at every step. */
template <class Task, class Format> struct wick_unit_packer {
    typedef wick_tile<wick_unit_floats, Task::tiling().tile.columns,
                      Task::tiling().tile.depth / WICK_UNIT_TERMS, false>
        UnitTile;
    typedef wick_shares<UnitTile, 1, Task::threads> Shares;
    const Shares shares = Shares(false);
    wick_column_units<Task, Format, Shares::lines, Shares::line_threads> held;

    __device__ __forceinline__ explicit wick_unit_packer(const Task &task)
        : held(task, shares.first_line) {}

    __device__ __forceinline__ void start(char *, typename Task::Index first_term) {
        held.load(first_term + shares.first_term * WICK_UNIT_TERMS);
    }
};
