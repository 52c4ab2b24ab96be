-- A quantized format. It says where a block keeps its bits, and gets an encoder, a decoder, a
-- packer and the integer products from that.

q3 = format { doc = "3 bits around zero, in blocks of 32.", block = 32, zero = 4,
  layout = { { "scale", f16 }, { "high", u32 }, { "low", u8, 8 } },
  code = function(b, i) return bits(b.low[i % 8], i // 8 * 2, 2) | bits(b.high, i, 1) << 2 end,
  scale = function(b) return b.scale end }
