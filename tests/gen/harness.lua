-- What the specs share: temporary folders, and running commands.
local harness = { home = assert(os.getenv("WICK_SOURCE"), "run the specs through CTest") }

function harness.quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

-- Runs a shell command in which each %s is one quoted word. Returns all it printed, and its status.
function harness.run(format, ...)
  local words = { ... }
  for i, word in ipairs(words) do
    words[i] = harness.quote(word)
  end
  local pipe = assert(io.popen("(" .. format:format(table.unpack(words)) .. ") 2>&1"))
  local output = pipe:read("a")
  return output, select(3, pipe:close())
end

-- The same, for a command that must succeed.
function harness.must(...)
  local output, status = harness.run(...)
  assert(status == 0, output)
  return output
end

function harness.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

-- A folder with a space in its name, holding the given files. busted's `finally` removes it.
function harness.folder(finally, files)
  local path = harness.must("mktemp -d -t 'wick spec.XXXXXX'"):gsub("\n", "")
  finally(function() harness.must("rm -rf %s", path) end)
  for name, text in pairs(files or {}) do
    harness.must("mkdir -p %s", (path .. "/" .. name):match("^(.*)/"))
    local file <close> = assert(io.open(path .. "/" .. name, "wb"))
    file:write(text)
  end
  return path
end

-- The start of a command line that runs the generator.
harness.generator = ("%s %s"):format(
  harness.quote(arg[-1]),
  harness.quote(harness.home .. "/gen/main.lua")
)

-- The start of one that runs the command, for the specs that have it.
harness.wick = harness.quote(os.getenv("WICK") or "wick")

-- Whether text holds a piece of plain text; if not, also why, for `assert`.
function harness.holds(text, piece)
  return text:find(piece, 1, true), ("expected %q in:\n%s"):format(piece, text)
end

return harness
