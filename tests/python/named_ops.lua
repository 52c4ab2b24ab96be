-- Inputs that go by name, among the parameters; and a twin that gives a further result.
local function adjusted(x, gain, shift, floor, bias)
  local count = axes(x, "count")
  axes(shift, "count")
  axes(bias, "count")
  local function scaled(i) return x(i) * gain + padded(shift, 0)(i) end
  local function element(i) return maximum(scaled(i), floor) + padded(bias, 0)(i) end
  return { count }, element
end

adjust = indexed { f32, params = { gain = 1, floor = 0 }, keywords = { "shift", "bias" }, adjusted }
adjust_backward = backward(adjust)

adjust_with_total = indexed { f32, params = { gain = 1, floor = 0 }, keywords = { "shift", "bias" },
  outputs = { "out", "total" }, function(x, gain, shift, floor, bias)
    local out = adjust(x, gain, shift, floor, bias)
    return out, sum(out)
  end }
