return {
  code = {
    { "add f32:4096x4096 f32:4096x4096", warps = 40, load_width = 16, store_width = 16,
      in_flight = 64 },
  },
  traffic = {
    { "add f32:64x256 f32:64x256", wide = 1 },
  },
}
