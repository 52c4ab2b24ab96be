-- Which names a template may give to things that end up in C and C++ headers.
local diagnostic = require "language.diagnostic"

local keywords = [[
  alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl complex
  concept const const_cast consteval constexpr constinit continue decltype default delete do
  double dynamic_cast else enum errno explicit export extern false float for friend goto if
  imaginary inline int linux long mutable namespace new noexcept not not_eq nullptr offsetof
  operator or or_eq private protected public register reinterpret_cast requires restrict return
  short signed sizeof static static_assert static_cast stderr stdin stdout struct switch template
  this thread_local throw true try typedef typeid typename typeof union unix unsigned using
  virtual void volatile while xor xor_eq EOF I INFINITY NAN NULL]]

local reserved = {}
for word in
  keywords:gmatch("%S+")
do
  reserved[word] = "C or C++"
end
for word in ("context options"):gmatch("%S+") do
  reserved[word] = "the typed function"
end

local names = {}

--- Checks a name that C sees only after a prefix.
---@param what string
---@param name any
---@param place Place?
function names.check_stem(what, name, place)
  if type(name) ~= "string" or not name:find("^[A-Za-z][A-Za-z0-9_]*$") or #name > 63 then
    diagnostic.fail(
      ("%q cannot be the name of %s, which must be valid in C"):format(tostring(name), what),
      "use up to 63 ASCII letters, digits and '_', starting with a letter",
      place
    )
  end
end

--- Checks a name that C sees as it is.
---@param what string
---@param name any
---@param place Place?
function names.check(what, name, place)
  names.check_stem(what, name, place)
  local owner = reserved[name]
    or (name:lower() .. "_"):find("^wick_") and "Wick"
    or name:find("^%u+%d*_M[AI][XN]$") and "C or C++"
  if owner then
    diagnostic.fail(
      ("'%s' cannot be the name of %s: %s already uses it"):format(name, what, owner),
      "choose another name",
      place
    )
  end
end

return names
