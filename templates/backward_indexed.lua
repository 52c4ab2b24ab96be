-- The gradients of indexed ops that are built in. Any other gets one the same way.

for name in ([[
  linear conv1d conv2d conv_transpose1d conv_transpose2d
  max_pool1d max_pool2d avg_pool1d avg_pool2d
  upsample_nearest1d upsample_nearest2d upsample_bilinear2d index_select gather rope
  attention
]]):gmatch("%S+") do
  _ENV[name .. "_backward"] = backward(_ENV[name])
end
