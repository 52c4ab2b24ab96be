-- Scans as users might write them, each with its gradient.

local function affine(a1, b1, a2, b2) return a1 * a2, mad(a2, b1, b2) end
local function recur(decay, x) return (select(2, scan({ decay, x }, { 1, 0 }, affine))) end

recurrence = op { f32, range = { -1, 1 }, function(x, decay) return recur(decay, x) end }

-- Every step has the same coefficient.
smoothed = op { f32, params = { keep = 0.9 }, range = { keep = { 0, 1 } },
  function(x, keep) return recur(keep, (1 - keep) * x) end }

-- One member is an integer.
segmented = op { f32, types = { starts = bool }, function(x, starts)
  return (select(2, scan({ cast(starts, i32), x }, { 0, 0 },
    function(s1, a, s2, b) return s1 | s2, where(ne(s2, 0), b, a + b) end)))
end }

-- One member's gradient feeds the other's.
log_total = op { f32, range = { -9, 9 }, function(x)
  local peak, total = scan({ x, constant(1, f32) }, { -1e30, 0 }, function(m1, s1, m2, s2)
    local m = maximum(m1, m2)
    return m, s1 * exp(m1 - m) + s2 * exp(m2 - m)
  end)
  return peak + log(total)
end }

-- A product of complex numbers, whose parts feed each other.
turned = op { f32, outputs = { "re", "im" }, range = { -0.7, 0.7 }, function(a, b)
  return scan({ a, b }, { 1, 0 },
    function(a1, b1, a2, b2) return a1 * a2 - b1 * b2, a1 * b2 + b1 * a2 end)
end }

-- Folds before a scan and after it, and the column.
drawdown = op { f32, range = { -9, 9 }, function(x)
  local centred = x - mean(x)
  return sum((cummax(centred) - centred) * cast(column(), f32))
end }

layer = op { f32, range = { -1, 1 },
  function(x, weight, decay) return tanh(recurrence(linear(x, weight), decay)) end }

for name, forward in pairs { recurrence = recurrence, smoothed = smoothed, segmented = segmented,
  log_total = log_total, turned = turned, drawdown = drawdown, layer = layer } do
  _ENV[name .. "_backward"] = backward(forward)
end
