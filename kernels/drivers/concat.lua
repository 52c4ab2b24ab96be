-- Joining tensors. Each input is copied to its part of the output, as `copy` would.

local unsigned_by_bits = { [8] = u8, [16] = u16, [32] = u32, [64] = u64 }

local function mover(dtype) return { copy, unsigned_by_bits[dtype.bits] } end

concat = driver { dtypes, planner = "concat", family = "index", header = "concat.h",
  doc = "Any number of tensors, joined along an axis. Their other sizes must be the same.",
  params = { axis = 0 }, types = { axis = i64 }, takes_more = true,
  function(xs, axis) return xs end, -- luacheck: no unused args
  leaves = function(xs) return { copy = mover(xs) } end,
  cuda = mover }
