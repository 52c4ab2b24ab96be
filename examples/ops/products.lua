-- Matrix products that Wick doesn't have, and epilogues. They run on matmul's tiles and paths.

-- einsum("...hqd,...hkd->...hqk"), with the operands laid out as [..., length, heads, dim].
scores = indexed { floats, params = { epilogue = epilogue },
  doc = "Each head's queries times its keys.",
  function(q, k, epilogue) -- luacheck: no unused args
    local batch, queries, heads, dim = axes(q, "... queries heads dim")
    local _, keys, key_heads, key_dim = axes(k, "... keys heads dim")
    check(eq(heads, key_heads) & eq(dim, key_dim), "q {} and k {} differ in their heads", q, k)
    return { batch, heads, queries, keys }, function(n, h, i, j)
      return sum_over({ dim }, function(d) return q(n, i, h, d) * k(n, j, h, d) end)
    end
  end }

add_relu = op { floats, params = { scale = 1 }, doc = "A residual block's last step.",
  function(x, residual, scale) return relu(x * scale + residual) end }

requantize = op { i32, types = { scale = f32, zero_point = f32 }, params = { zero_point = 0 },
  doc = "The exact sums of an 8-bit layer, scaled and saturated to be the next layer's input.",
  function(sums, scale, zero_point)
    return cast(round(cast(sums, f32) * scale) + zero_point, i8)
  end }
