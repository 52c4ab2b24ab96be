-- The widest scan that has a gradient: each of its four members depends on all of them.

local function product(a1, b1, c1, d1, a2, b2, c2, d2)
  return a1 * a2 - b1 * b2 - c1 * c2 - d1 * d2, a1 * b2 + b1 * a2 + c1 * d2 - d1 * c2,
    a1 * c2 - b1 * d2 + c1 * a2 + d1 * b2, a1 * d2 + b1 * c2 - c1 * b2 + d1 * a2
end

local rotated = op { f64, outputs = { "w", "x", "y", "z" },
  function(a, b, c, d) return scan({ a, b, c, d }, { 1, 0, 0, 0 }, product) end }

rotated_backward = backward(rotated)
