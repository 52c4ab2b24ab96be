-- The gradients that are built in. Any other map, reduction or row op gets one the same way.

for name in ([[
  neg abs sqr sqrt rsqrt recip cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan
  sinh cosh tanh asinh acosh atanh erf erfc erfinv
  relu sigmoid silu gelu gelu_tanh softplus mish hardswish elu leaky_relu swiglu geglu
  add sub mul div pow atan2 minimum maximum remainder fmod
  softmax log_softmax rms_norm layer_norm group_norm cumsum cumprod cummax cummin
]]):gmatch("%S+") do
  _ENV[name .. "_backward"] = backward(_ENV[name])
end
