-- Linear layers whose weights are decoded as they are read, with their scales in other tensors.

fp8_linear = indexed { f32, types = { weight = f8e4m3 },
  doc = "A linear layer of 8-bit floats, with a scale for each output.",
  examples = { { x = { 9, 40 }, weight = { 35, 40 }, scales = { 35 } } },
  function(x, weight, scales)
    local batch, inputs = axes(x, "... inputs")
    local outputs, depth = axes(weight, "outputs inputs")
    check(eq(inputs, depth) & eq(outputs, axes(scales, "outputs")),
      "x {}, weight {} and scales {} differ in their sizes", x, weight, scales)
    return { batch, outputs }, function(b, n)
      local function term(k) return x(b, k) * cast(weight(n, k), f32) end
      return scales(n) * sum_over({ inputs }, term)
    end
  end }

local CODES, GROUP = 8, 128 -- inputs to a word, and to a scale

-- GPTQ's layout: a word holds the codes of 8 inputs, with the first in its lowest bits.
int4_linear = indexed { f32, types = { words = i32 },
  doc = "A linear layer of 4-bit codes, with a scale and a zero for each 128 inputs of an output.",
  examples = {
    { x = { 128 }, words = { 16, 70 }, scales = { 1, 70 }, zeros = { 1, 70 } },
    { x = { 9, 256 }, words = { 32, 35 }, scales = { 2, 35 }, zeros = { 2, 35 } },
    { x = { 2, 3, 384 }, words = { 48, 5 }, scales = { 3, 5 }, zeros = { 3, 5 } },
    { x = { 40, 128 }, words = { 16, 16 }, scales = { 1, 16 }, zeros = { 1, 16 } },
  },
  function(x, words, scales, zeros)
    local batch, inputs = axes(x, "... inputs")
    local depth, outputs = axes(words, "words outputs")
    check(eq(depth * CODES, inputs), "x {} and words {} differ in their inputs", x, words)
    for _, each in ipairs { scales, zeros } do
      local groups, columns = axes(each, "groups outputs")
      check(eq(groups * GROUP, inputs) & eq(columns, outputs),
        "scales and zeros need a row for each 128 inputs of words {}, but one is {}", words, each)
    end
    return { batch, outputs }, function(b, n)
      return sum_over({ depth }, function(w)
        local group, total = w // (GROUP // CODES), 0
        for i = 0, CODES - 1 do
          local code = cast(words(w, n) >> 4 * i & 15, f32)
          total = total + x(b, w * CODES + i) * (code - zeros(group, n))
        end
        return total * scales(group, n)
      end)
    end
  end }
