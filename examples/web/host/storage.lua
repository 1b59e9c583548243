-- Strings that the browser keeps between visits.
local rt = require "corort"
local page = require "page"

local storage = {}

-- The browser's strings do not go back with a rewind, and a save must not hold the save before it.
---@type table<string, string>
local kept = rt.exempt("storage", {})
---@type string[]
local texts = rt.exempt("storage's code", {})

---The browser keeps text, and a Lua string may be any bytes.
---@param bytes string
---@return string
local function escape(bytes)
  return (bytes:gsub("[%%%c\128-\255]", function(byte) return ("%%%02x"):format(byte:byte()) end))
end

---@param text string
---@return string
local function unescape(text)
  return (text:gsub("%%(%x%x)", function(digits) return string.char(tonumber(digits, 16)) end))
end

---@param value any
---@param what string
local function check(value, what)
  if type(value) ~= "string" then error(("a %s in storage is a string, not a %s"):format(what, type(value)), 3) end
end

---@param key string
---@return string?
function storage.get(key)
  check(key, "key")
  local text = kept[escape(key)]
  return text and unescape(text)
end

---@param key string
---@param value string?
function storage.set(key, value)
  check(key, "key")
  key = escape(key)
  if value == nil then
    kept[key] = nil
    page.send("store", key)
  else
    check(value, "value")
    kept[key] = escape(value)
    page.send("store", key, kept[key])
  end
end

---For the option of save.load that has this name.
---@return string[] texts Those of the script that stored the strings.
function storage.old_code() return texts end

---@param key string
---@param text string
function storage.receive(key, text) kept[key] = text end

---@param text string
function storage.receive_code(text) texts[#texts + 1] = text end

return storage
