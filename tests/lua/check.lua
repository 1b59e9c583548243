-- Assertions. Each blames the line that called it.
local check = {}

local function show(value, depth)
  if type(value) == "string" then return ("%q"):format(value) end
  if math.type(value) == "float" then return ("%.17g"):format(value) end
  if type(value) ~= "table" or depth == 3 then return tostring(value) end
  local fields = {}
  for key, field in pairs(value) do
    fields[#fields + 1] = tostring(key) .. "=" .. show(field, (depth or 0) + 1)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ", ") .. "}"
end

local function same(a, b)
  if rawequal(a, b) then return true end
  if type(a) ~= "table" or type(b) ~= "table" then return false end
  for key, value in pairs(a) do
    if not same(value, b[key]) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

local function fail(format, ...)
  error(format:format(...), 3)
end

-- Tables are compared by content.
function check.equal(actual, expected)
  if not same(actual, expected) then fail("expected %s, got %s", show(expected), show(actual)) end
end

function check.near(actual, expected, tolerance)
  local close = type(actual) == "number" and math.abs(actual - expected) <= (tolerance or 1e-6)
  if not close then fail("expected about %s, got %s", show(expected), show(actual)) end
end

function check.between(actual, low, high)
  local inside = type(actual) == "number" and actual >= low and actual <= high
  if not inside then fail("expected %s to %s, got %s", show(low), show(high), show(actual)) end
end

function check.contains(text, ...)
  for _, part in ipairs { ... } do
    if not tostring(text):find(part, 1, true) then fail("expected %s in: %s", show(part), tostring(text)) end
  end
end

function check.lacks(text, part)
  if text:find(part, 1, true) then fail("did not expect %s in: %s", show(part), text) end
end

-- Calls fn(...), which must raise an error that contains `part`. Returns the error.
function check.raises(part, fn, ...)
  local ok, problem = pcall(fn, ...)
  if ok then fail("expected an error with %s, got none", show(part)) end
  if not tostring(problem):find(part, 1, true) then fail("expected %s in: %s", show(part), tostring(problem)) end
  return problem
end

-- The same where the wording is free.
function check.refuses(fn, ...)
  local ok, problem = pcall(fn, ...)
  if ok then fail("expected an error for the arguments %s", show { ... }) end
  if type(problem) ~= "string" then fail("expected a message, got %s", show(problem)) end
end

return check
