-- Sorting. Each element becomes a key: a signed integer that is less if the element comes first.
-- Networks sort those keys, or words that hold a key above a position, which makes them stable.

local sortable = { bool, numbers }
local signed_by_bits = { [8] = i8, [16] = i16, [32] = i32, [64] = i64 }

local function bits_type(dtype) return signed_by_bits[dtype.bits] end
local function key_type(dtype) return dtype.bits == 64 and i64 or i32 end
local function sign_bit(dtype) return -1 << dtype.bits - 1 end

local function infinity(dtype) return (1 << dtype.exponent_bits) - 1 << dtype.mantissa_bits end

--- An element's key, from its bits. Zeros share one, and so do NaNs. `flip` is -1 to reverse them.
local function key_of(dtype, bits, flip)
  local key = cast(bits, flip.dtype)
  if dtype == bool then return cast(ne(key, 0), flip.dtype) ~ flip end
  if not dtype.is_float then return key ~ (dtype.is_signed and flip or flip ~ sign_bit(dtype)) end
  local magnitude, sign = key & ~sign_bit(dtype), key >> key.dtype.bits - 1
  local is_nan = gt(magnitude, infinity(dtype))
  return where(is_nan, infinity(dtype) + 1, (magnitude ~ sign) - sign) ~ flip
end

--- The reverse, except for -0 and NaNs.
local function bits_of(dtype, key, flip)
  local bits = key ~ flip
  if dtype.is_float then return abs(bits) | bits & sign_bit(dtype) end
  return (dtype.is_signed or dtype == bool) and bits or bits ~ sign_bit(dtype)
end

--- All ones or zero, as wide as a key, for memchr to find.
local function flag(condition, key) return where(condition, constant(-1, key.dtype), 0) end

--- Whether `bits_of` would not give an element back.
local function is_lost(dtype, bits)
  return eq(bits, sign_bit(dtype)) | gt(bits & ~sign_bit(dtype), infinity(dtype))
end

local function least_of(...)
  local values = { ... }
  while #values > 1 do
    table.insert(values, minimum(table.remove(values, 1), table.remove(values, 1)))
  end
  return values[1]
end

local function key_leaves(dtype)
  local bits, key = bits_type(dtype), key_type(dtype)
  local flips = { flip = required }
  local leaves = {}
  leaves.encode = op { bits, params = flips, types = { flip = key },
    function(x, flip) return key_of(dtype, x, flip) end }

  leaves.encode_all = not dtype.is_float and leaves.encode or op { bits,
    params = flips, types = { flip = key }, outputs = { "key", "is_lost" },
    function(x, flip) return key_of(dtype, x, flip), flag(is_lost(dtype, cast(x, key)), flip) end }

  leaves.decode = op { key, params = flips,
    function(own, flip) return cast(bits_of(dtype, own, flip), bits) end }

  leaves.least = op { bits, params = flips, types = { flip = key },
    function(a, b, c, d, e, f, g, h, flip)
      local all = { a, b, c, d, e, f, g, h }
      for i, x in ipairs(all) do all[i] = key_of(dtype, x, flip) end
      return least_of(table.unpack(all))
    end }
  return leaves
end

local keys = { bool = key_leaves(bool) }
for _, dtype in ipairs(numbers) do keys[dtype.name] = key_leaves(dtype) end

-- Many targets order doubles faster than 64-bit integers, so f64 values are sorted as they are,
-- with NaN as infinity.
keys.f64.encode_all = op { i64, params = { flip = required }, outputs = { "key", "is_lost" },
  function(x, flip)
    local value = bitcast(x, f64)
    local key = bitcast(where(isnan(value), inf, value), i64) ~ flip & sign_bit(f64)
    return where(eq(value, 0), 0, key), flag(is_lost(f64, x), flip)
  end }
keys.f64.decode = op { i64, params = { flip = required },
  function(key, flip) return where(eq(key, 0), 0, key ~ flip & sign_bit(f64)) end }

-- A word holds as much of a key as fits, above its row. `place` counts along a tile's elements. The
-- last step makes it order as an i32, or as a positive double.
local function tagger(word)
  return op { u32, u64,
    params = { least = required, dropped = required, row_bits = required, width_bits = required,
      first_row = required },
    types = { place = u16, dropped = word, row_bits = word, width_bits = word, first_row = word },
    function(key, place, least, dropped, row_bits, width_bits, first_row)
      local high = cast(key - least, word) >> dropped << row_bits
      local row = (cast(place, word) >> width_bits) + first_row
      return (high | row) + (word == u32 and 1 << 31 or 1 << 61)
    end }
end

local tag32, tag64 = tagger(u32), tagger(u64)

local untag = op { u32, u64, params = { mask = required },
  function(word, mask) return cast(word & mask, u64) end }

local tied = op { u32, u64, params = { mask = required },
  function(a, b, mask) return eq((a ~ b) & mask, 0) end }

local least_key = op { i32, i64,
  function(a, b, c, d, e, f, g, h) return least_of(a, b, c, d, e, f, g, h) end }

local meets = op { i32, i64, params = { bound = required },
  function(key, bound) return le(key, bound) end }

local function network(word) return { skeleton = "skeletons.network", word } end

local function value_leaves(x)
  local own = keys[x.name]
  return { encode = { own.encode_all, bits_type(x) }, decode = { own.decode, key_type(x) },
    infinity = x.is_float and infinity(x) or 0,
    [x.bits == 64 and "network64" or "network32"] = network(x == f64 and f64 or key_type(x)) }
end

local function index_leaves(x)
  local key = x.bits == 64 and u64 or u32
  local leaves = { encode = { keys[x.name].encode, bits_type(x) },
    infinity = x.is_float and infinity(x) or 0, network64 = network(f64),
    tag64 = { tag64, key }, untag64 = { untag, u64 }, tied64 = { tied, u64 } }
  if key == u32 then
    leaves.tag32, leaves.untag32 = { tag32, key }, { untag, u32 }
    leaves.tied32, leaves.network32 = { tied, u32 }, network(i32)
  end
  return leaves
end

local function topk_leaves(x)
  local leaves, key = index_leaves(x), key_type(x)
  leaves.least, leaves.least_key = { keys[x.name].least, bits_type(x) }, { least_key, key }
  leaves.meets, leaves.key_network = { meets, key }, network(key)
  return leaves
end

--- Completes a declaration. On CUDA the three ops have the same kernels.
local function sorting(planner, declaration)
  declaration.planner, declaration.family = planner, "index"
  declaration.header, declaration.shares = "sort.h", "sort"
  function declaration.cuda(x)
    local variants = { "count", "scan", "place", "count64", "place64", "select64" }
    local own = x.bits == 64 and { "network64" }
      or { "count32", "place32", "select32", "network32" }
    return { "cuda/sort.h", variants = table.move(own, 1, #own, #variants + 1, variants),
      Encode = { keys[x.name].encode, bits_type(x) }, Bits = bits_type(x), Key = key_type(x) }
  end
  return declaration
end

sort = driver(sorting("sort", { sortable,
  doc = "x in order along an axis. Equal elements keep their order, and NaN is greatest.",
  params = { axis = -1, descending = false }, types = { axis = i64 },
  function(x, axis, descending) return x end, -- luacheck: no unused args
  leaves = value_leaves }))

argsort = driver(sorting("argsort", { sortable,
  doc = "The indices that would sort x along an axis, the lower first in a tie.",
  params = { axis = -1, descending = false }, types = { axis = i64 },
  function(x, axis, descending) return i64 end, -- luacheck: no unused args
  leaves = index_leaves }))

topk = driver(sorting("topk", { sortable, outputs = { "values", "indices" },
  doc = [[The k largest or smallest elements along an axis, in order, and their indices. The lower
    index comes first in a tie, and NaN is greatest.]],
  params = { k = required, axis = -1, largest = true }, types = { k = i64, axis = i64 },
  function(x, k, axis, largest) return x, i64 end, -- luacheck: no unused args
  leaves = topk_leaves }))
