-- What the tests of corort.save share. Their files are kept in memory, where no load puts them back.
local rt = require "corort"
local save = require "corort.save"
local hot = require "corort.hot"
local t = require "harness"

local saving = { outside = rt.exempt("outside", {}) }
local texts = rt.exempt("texts", {})

_G.rt, _G.log = rt, t.log

hot.read_with(function(path) return texts[path:gsub("%.lua$", "")] end)
table.insert(package.searchers, 2, function(name)
  return texts[name] and assert(load(texts[name], "@" .. name .. ".lua")), name .. ".lua"
end)

function saving.files(more)
  for name, text in pairs(more) do texts[name] = text end
end

function saving.module(name, text)
  texts[name] = text
  return (require(name))
end

-- Saves, calls `meanwhile` with the bytes, and loads. It returns in the loaded game, in the frame after the save.
function saving.round_trip(meanwhile, options)
  local how, bytes = save.write()
  if how == "loaded" then return end
  if meanwhile then meanwhile(bytes) end
  save.load(bytes, options)
  error "the load has returned"
end

-- Gives the process other code for a module: replaces each old text with the new one that follows it.
function saving.edit(name, ...)
  for i = 1, select("#", ...), 2 do
    local old, new = select(i, ...)
    local from, to = texts[name]:find(old, 1, true)
    texts[name] = texts[name]:sub(1, assert(from, old) - 1) .. new .. texts[name]:sub(to + 1)
  end
  assert(hot.reload(name))
end

-- Saves, edits a module, and loads the save into the new code, which it must fit without a word.
function saving.patch(name, ...)
  local edits = table.pack(...)
  saving.round_trip(function(bytes)
    saving.edit(name, table.unpack(edits))
    t.equal({ save.check(bytes) }, { true })
  end)
end

return saving
