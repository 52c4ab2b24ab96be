--- A row for a call, with some limits and then any more.
return function(base, call, more)
  local row = { call }
  for _, limits in ipairs { base, more or {} } do
    for key, value in pairs(limits) do
      row[key] = value
    end
  end
  return row
end
