std = "lua54"
max_line_length = 100
exclude_files = { "build*/**" }

-- Templates see the language's names and the built-in ops, and define ops as globals.
local template = { allow_defined_top = true, ignore = { "131", "121" }, read_globals = {} }
local sources = { "templates/definitions.lua" }
for line in io.lines("kernels/manifest.txt") do
  sources[#sources + 1] = line:match("^[^#].*")
end
for _, path in ipairs(sources) do
  for line in io.lines(path) do
    local names = line:match("^function ([%w_]+)%(") or line:match("^([%w_, ]+) = ") or ""
    for name in names:gmatch("[%w_]+") do
      table.insert(template.read_globals, name)
    end
  end
end
files["templates/**"] = template
files["kernels/drivers/**"] = template
files["examples/**"] = template
files["bench/**"] = template
files["tests/**/*ops.lua"] = template
files["tests/**/ops/*.lua"] = template
files["templates/definitions.lua"] = { unused_args = false }
files["kernels/drivers/quantize.lua"] = { unused_args = false } -- they name its operands
files["tests/**/*_spec.lua"] = { std = "+busted" }
