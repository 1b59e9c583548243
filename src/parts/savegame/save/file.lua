-- The outside of a save: its header, its three sections, its checksums and its signature, and the keys that sign it.
-- docs/save-format.md has the layout.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local rt, tools, live, game = ...
local _ENV = tools.require "live.standard"

local MAGIC, VERSION = "\137CORORT\n", 1
-- The magic, the version, the series of Lua, the fingerprint of the key, and each section's size and checksum.
local HEADER = "<c8 I2 I2 c8 I4c8 I4c8 I4c8"
local HEADER_SIZE, SIGNATURE_SIZE = HEADER:packsize(), 16
local ABOUT, MANIFEST, BODY = 1, 2, 3
local FROM_ELSEWHERE =
  "it was signed with another key, so it is from elsewhere%s; load it only if you trust it, with the option trust"
local NO_KEY_FILE = ", or the file save.key that was beside it is gone"
local KEY_OF_PROCESS = ", or it is the game's own and needs the option key, as bytes do after a restart"
local KEY_FILE, KEY_BYTES = "save.key", 16

local file = { MANIFEST = MANIFEST, BODY = BODY }

-- Keys

---@param bytes string
---@return string
local function in_hex(bytes) return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)) end

---@param path string
---@return string
local function key_path_for(path) return (path:match "^.*[/\\]" or "") .. KEY_FILE end

---@param path string
---@return string? key
---@return boolean? is_missing
local function read_key(path)
  local text, problem, is_missing = live.read_file(path)
  if not text and not is_missing then error(("its key, %s, cannot be read: %s"):format(path, problem), 0) end
  return text and text:gsub("^\xEF\xBB\xBF", ""):match "%S+", is_missing
end

---Returns the key's text. Only a writer makes a folder's key, and only if there is none, since a new key would disown
---every save there.
---@param request { path: string?, options: corort.AnySaveOptions }
---@param writes boolean
---@return string?
function file.key_for(request, writes)
  if request.options.key then return request.options.key end
  if not request.path then return in_hex(game.key_of_process()) end
  local path = key_path_for(request.path)
  local key, is_missing = read_key(path)
  if key or not writes then return key end
  -- Another process may be making one too, and then both must use the first.
  local problem = game.replace_file(path, in_hex(game.new_key()) .. "\n", is_missing)
  return read_key(path) or error(problem, 0)
end

---@param key string
---@return string secret The key as the hash takes it.
---@return string fingerprint
local function derive(key)
  local secret = game.siphash(("\0"):rep(KEY_BYTES), key)
  return secret, game.siphash(secret, "fingerprint"):sub(1, 8)
end

-- Plain sections

---@param value any
local function refuse_value(value) error({ what = "a " .. type(value) .. ", and not plain data" }) end

---@param value any
---@param key string
---@return string
function file.encode_plain(value, key)
  return game.encode({ named = {}, secret = key, is_plain = true, locate = function() end, name = refuse_value }, value)
end

local function damaged() error("it is damaged", 0) end
file.damaged = damaged

---@param bytes string
---@param key string
---@param first integer?
---@param last integer?
---@return any
function file.decode_plain(bytes, key, first, last)
  return game.decode({ codes = {}, secret = key, is_plain = true, resolve = damaged }, bytes, first, last)
end

-- Whole saves

---@param key string
---@param ... string The three sections.
---@return string
function file.seal(key, ...)
  local secret, fingerprint = derive(key)
  local fields, hashes = { MAGIC, VERSION, game.lua_series(), fingerprint }, {}
  for i, section in ipairs { ... } do
    table.move({ #section, game.checksum(section) }, 1, 2, #fields + 1, fields)
    hashes[i] = game.siphash(secret, section)
  end
  local header, about, manifest, body = HEADER:pack(table.unpack(fields)), ...
  return header .. about .. manifest .. body .. game.siphash(secret, header .. table.concat(hashes))
end

---@class corort.Section
---@field first integer
---@field last integer
---@field sum string

---@param bytes string
---@return corort.Section[]
---@return string fingerprint
---@return integer series
local function read_header(bytes)
  if bytes:sub(1, #MAGIC) ~= MAGIC then error("it is not a save of corort.save", 0) end
  if #bytes < HEADER_SIZE then error("it is cut short", 0) end
  local fields, sections, last = { HEADER:unpack(bytes) }, {}, HEADER_SIZE
  if fields[2] > VERSION then error(("its format, %d, is from a later version of corort"):format(fields[2]), 0) end
  if fields[2] < 1 then damaged() end
  for i = ABOUT, BODY do
    local size = fields[3 + 2 * i]
    if size < 0 or size > #bytes - last - SIGNATURE_SIZE then error("it is cut short, or damaged", 0) end
    sections[i], last = { first = last + 1, last = last + size, sum = fields[4 + 2 * i] }, last + size
  end
  if last + SIGNATURE_SIZE ~= #bytes then damaged() end
  return sections, fields[4], fields[3]
end

---@param bytes string
---@param section corort.Section
local function check_sum(bytes, section)
  if game.checksum(bytes, section.first, section.last) ~= section.sum then damaged() end
end

---@param bytes string
---@param sections corort.Section[]
---@param secret string
---@return boolean
local function is_signed(bytes, sections, secret)
  local parts = { bytes:sub(1, HEADER_SIZE) }
  for i, section in ipairs(sections) do parts[i + 1] = game.siphash(secret, bytes, section.first, section.last) end
  -- Comparing hashes of the two takes a time that says nothing of the right signature.
  local right, given = game.siphash(secret, table.concat(parts)), bytes:sub(-SIGNATURE_SIZE)
  return game.siphash(secret, right) == game.siphash(secret, given)
end

---Returns the sections of a save that may be loaded, or raises the reason why not.
---@param bytes string
---@param key string?
---@param options corort.AnySaveOptions
---@param path string?
---@return corort.Section[]
---@return boolean is_signed
function file.open(bytes, key, options, path)
  local sections, fingerprint, series = read_header(bytes)
  local secret, own = derive(key or "")
  local is_own = key ~= nil and fingerprint == own
  local is_right = is_own and is_signed(bytes, sections, secret)
  if not is_right then
    for _, section in ipairs(sections) do check_sum(bytes, section) end
    if is_own and not options.trust then error("it is damaged, or has been altered: its signature is wrong", 0) end
    -- A game that is refused its own save must not be led to trust all saves.
    local likelier = not key and NO_KEY_FILE or not path and not options.key and KEY_OF_PROCESS or ""
    if not options.trust then error(FROM_ELSEWHERE:format(likelier), 0) end
  end
  if series ~= game.lua_series() then
    error(("it was made with Lua %d.%d, and this is another series"):format(series // 100, series % 100), 0)
  end
  return sections, is_right
end

---Returns the key of a save, if that is a string in the game's code.
---@param bytes string
---@return string?
function file.find_key(bytes)
  local _, fingerprint = read_header(bytes)
  for line in next, tools.require("live.files").lines do
    for _, address in ipairs(line.current.root and live.tree(line.current.root) or {}) do
      for _, constant in next, live.describe(address).constants do
        if type(constant) == "string" and select(2, derive(constant)) == fingerprint then return constant end
      end
    end
  end
end

---@param bytes string
---@return any
function file.about(bytes)
  local section = read_header(bytes)[ABOUT]
  check_sum(bytes, section)
  ---@param key string
  ---@return any
  local function read(key) return file.decode_plain(bytes, key, section.first, section.last) end
  -- The key may be a word of a slot's title. The search for it is slow, so it is made only if the key matters.
  local about = read ""
  return rt.hash(about) == rt.hash(read "?") and about or read(file.find_key(bytes) or "")
end

return file
