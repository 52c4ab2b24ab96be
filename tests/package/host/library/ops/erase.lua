-- An op that -ffast-math would turn into a constant.

erase = op { floats, doc = "0, or NaN if x is not finite.",
  function(x) return x - x end }
