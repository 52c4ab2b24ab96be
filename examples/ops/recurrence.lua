-- A scan: the gated linear recurrence of state-space models, h = decay * h + x.
-- Each step is a map from one h to the next, and two such maps make another.

recurrence = op { f32, bf16, doc = "h = decay * h + x along the row, from h = 0.",
  range = { decay = { -1, 1 } },
  function(x, decay)
    local _, h = scan({ decay, x }, { 1, 0 },
      function(a1, b1, a2, b2) return a1 * a2, mad(a2, b1, b2) end)
    return h
  end }

recurrence_backward = backward(recurrence)
