-- Ops that work out where in an image to read.

-- An index that has left an axis by less than its size, mirrored at the first or last element.
local function reflect(i, size) return size - 1 - abs(size - 1 - abs(i)) end

reflect_pad = indexed { f32, params = { padding = 1 }, types = { padding = i64 },
  doc = "An image with its edges mirrored outwards.",
  examples = { { x = { 3, 9, 40 }, padding = 2 } },
  function(x, padding)
    local batch, height, width = axes(x, "... height width")
    check(ge(padding, 0) & lt(padding, minimum(height, width)),
      "padding is {}, but must be from 0 to below the height and width of x {}", padding, x)
    return { batch, height + 2 * padding, width + 2 * padding }, function(n, i, j)
      return x(n, reflect(i - padding, height), reflect(j - padding, width))
    end
  end }

reflect_conv = indexed { f32, doc = "A convolution that keeps its size, by mirroring the edges.",
  examples = { { x = { 2, 5, 9, 20 }, weight = { 7, 5, 3, 3 } } },
  function(x, weight)
    local batch, channels, height, width = axes(x, "... channels height width")
    local outputs, inputs, h, w = axes(weight, "outputs channels height width")
    check(eq(channels, inputs), "x {} and weight {} differ in their channels", x, weight)
    check(lt(h // 2, height) & lt(w // 2, width), "x {} is too small for weight {}", x, weight)
    return { batch, outputs, height, width }, function(n, o, i, j)
      return sum_over({ channels, h, w }, function(c, p, q)
        return x(n, c, reflect(i + p - h // 2, height), reflect(j + q - w // 2, width))
          * weight(o, c, p, q)
      end)
    end
  end }

-- The element before a coordinate that runs from -1 to 1, and how far past that element it is.
local function locate(coordinate, size)
  local place = ((coordinate + 1) * cast(size, f32) - 1) / 2
  return cast(floor(place), i64), place - floor(place)
end

grid_sample = indexed { f32, range = { grid = { -1.2, 1.2 } },
  doc = "Bilinear samples of an image at each (x, y) of a grid, with zeros outside.",
  examples = { { x = { 2, 4, 9, 11 }, grid = { 2, 5, 20, 2 } } },
  function(x, grid)
    local images, channels, height, width = axes(x, "images channels height width")
    local grids, rows, columns, pair = axes(grid, "images rows columns pair")
    check(eq(images, grids) & eq(pair, 2),
      "grid {} is not [images, rows, columns, 2] for x {}", grid, x)
    return { images, channels, rows, columns }, function(n, c, i, j)
      local left, across = locate(grid(n, i, j, 0), width)
      local top, down = locate(grid(n, i, j, 1), height)
      local image = padded(x, 0)
      local function along(row)
        return image(n, c, row, left) * (1 - across) + image(n, c, row, left + 1) * across
      end
      return along(top) * (1 - down) + along(top + 1) * down
    end
  end }
