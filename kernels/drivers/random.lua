-- Random numbers. Philox4x32-10 turns each value of a counter into 128 bits, so any element can be
-- made by itself; a map then shapes 32 of them, or 64 for f64, into each element.

local MULTIPLIERS, KEY_STEPS = { 0xD2511F53, 0xCD9E8D57 }, { 0x9E3779B9, 0xBB67AE85 }

-- Each 32-bit word is the low half of a u64, whose high half is ignored until the end.
local philox = op { u64, params = { seed = required }, outputs = { "first", "second" },
  function(counter, seed)
    local x0, x1, x2, x3 = counter, counter >> 32, constant(0, u64), constant(0, u64)
    local key0, key1 = seed, seed >> 32
    for _ = 1, 10 do
      local p0 = primitive.mul_halves(x0, MULTIPLIERS[1])
      local p1 = primitive.mul_halves(x2, MULTIPLIERS[2])
      x0, x1, x2, x3 = p1 >> 32 ~ (x1 ~ key0), p1, p0 >> 32 ~ (x3 ~ key1), p0
      key0, key1 = key0 + KEY_STEPS[1], key1 + KEY_STEPS[2]
    end
    return x0 & 0xffffffff | x1 << 32, x2 & 0xffffffff | x3 << 32
  end }

--- The top 24 or 53 bits of a word, as a fraction from 0 to below 1. It is exact.
local function fraction(word)
  if word.dtype == u32 then return cast(bitcast(word >> 8, i32), f32) * 2 ^ -24 end
  -- Few targets convert 64-bit integers. Or-ing 52 bits into 1 adds them, and the last comes apart.
  local most = bitcast(word >> 12 | bitcast(constant(1, f64), u64), f64) - 1
  return most + where(eq(word & 1 << 11, 0), constant(0, f64), 2 ^ -53)
end

local function word_for(dtype) return dtype == f64 and u64 or u32 end

local shapes = { uniform = {}, normal = {} }
for _, dtype in ipairs(floats) do
  local real = dtype.compute
  local word = word_for(dtype)

  -- Nothing is fused, so that every target rounds alike. The limits are values of the dtype.
  shapes.uniform[dtype.name] = op { word,
    params = { lo = required, width = required, least = required, most = required },
    types = { lo = real, width = real, least = real, most = real },
    function(bits, lo, width, least, most)
      local x = lo + fraction(bits) * width
      return cast(primitive.lesser(primitive.greater(x, least), most), dtype)
    end }

  -- The inverse of the distribution function, at the middle of each step so that it is symmetric.
  shapes.normal[dtype.name] = op { word,
    params = { mean = required, std = required }, types = { mean = real, std = real },
    function(bits, mean, std)
      local centred = mad(fraction(bits), 2, 2.0 ^ (-real.mantissa_bits - 1) - 1)
      return cast(mad(erfinv(centred) * math.sqrt(2), std, mean), dtype)
    end }
end

local function shape(distribution, dtype)
  return { shapes[distribution][dtype.name], word_for(dtype) }
end

--- Completes a declaration. The third argument of its function has the op's dtype.
local function generator(distribution, declaration)
  declaration.planner, declaration.family = distribution, "random"
  declaration.header, declaration.shares = "random.h", "random"
  declaration.types = { seed = u64, offset = u64 }
  function declaration.leaves(_, _, dtype)
    return { bits = { skeleton = "skeletons.counted", philox, u64 },
      shape = shape(distribution, dtype) }
  end
  function declaration.cuda(_, _, dtype)
    return { "cuda/random.h", variants = { "random" },
      Bits = { philox, u64 }, Shape = shape(distribution, dtype), Word = word_for(dtype),
      Element = dtype }
  end
  return declaration
end

uniform = driver(generator("uniform", { floats,
  doc = [[Random numbers, evenly from lo to below hi. A seed gives one stream on every target, and
    offset skips that many elements of it.]],
  params = { seed = required, offset = 0, lo = 0, hi = 1 },
  function(seed, offset, lo, hi) return lo end })) -- luacheck: no unused args

normal = driver(generator("normal", { floats,
  doc = [[Random numbers from a normal distribution. A seed gives one stream, and offset skips that
    many elements of it.]],
  params = { seed = required, offset = 0, mean = 0, std = 1 },
  function(seed, offset, mean, std) return mean end })) -- luacheck: no unused args
