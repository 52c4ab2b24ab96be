-- Look-up tables of each width, at lengths that take one permute, several, and a gather.

local function entries(count, dtype)
  local list = {}
  for i = 1, count do
    local mixed = i * 0x1f3d5b79a3c5e7
    list[i] = dtype.is_float and (mixed % 2001 - 1000) / 8
      or dtype == bool and mixed % 7 % 2
      or mixed % (1 << dtype.bits - 2) * (dtype.is_signed and i % 2 == 0 and -1 or 3 - i % 2)
  end
  return list
end

local function tables_of(dtype)
  return op { u8, i16, i64, function(index)
    local results = {}
    for i, count in ipairs { 1, 5, 16, 20, 100, 256, 700 } do
      results[i] = lookup(index, dtype, entries(count, dtype))
    end
    return table.unpack(results)
  end }
end

to_bool, to_u8, to_i16, to_f16 = tables_of(bool), tables_of(u8), tables_of(i16), tables_of(f16)
to_u32, to_f32, to_i64, to_f64 = tables_of(u32), tables_of(f32), tables_of(i64), tables_of(f64)

special = op { bool, i8, u32, u64,
  function(index) return lookup(index, f32, { -0.0, inf, nan, 0.1, 1e-45 }) end }

largest = op { u16, function(index) return lookup(index, u16, entries(65536, u16)) end }

wrapped = op { i32, function(index) return primitive.lookup(index, i32, { 10, 20, 30 }) end }

local levels = { -1, -0.5, -0.25, 0, 0.125, 0.25, 0.5, 1 }

row_total = op { u8, function(codes) return sum(lookup(codes & 7, f32, levels)) end }

-- A table for elements, and one for subscripts.
unpack = indexed { u8, function(codes)
  local rows, columns = axes(codes, "rows columns")
  return { rows, 2 * columns }, function(i, j)
    return lookup(codes(i, j // 2) >> lookup(j % 2, u8, { 4, 0 }) & 7, f32, levels)
  end
end }
