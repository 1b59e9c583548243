-- Files for the tests of hot reload. They are kept in memory, and a searcher serves them.
local rt = require "corort"
local hot = require "corort.hot"
local t = require "harness"

local editing = {}
local texts = {}

_G.rt, _G.log = rt, t.log

table.insert(package.searchers, 2, function(name)
  return texts[name] and assert(load(texts[name], "@" .. name .. ".lua")), name .. ".lua"
end)

function editing.files(more)
  for name, text in pairs(more) do texts[name] = text end
end

-- Makes one file, and returns what `require` does.
function editing.module(name, text)
  texts[name] = text
  return (require(name))
end

-- Replaces each old text with the new one that follows it, and returns what hot.reload does.
function editing.try(name, ...)
  for i = 1, select("#", ...), 2 do
    local old, new = select(i, ...)
    local from, to = texts[name]:find(old, 1, true)
    texts[name] = texts[name]:sub(1, assert(from, old) - 1) .. new .. texts[name]:sub(to + 1)
  end
  return hot.reload(name)
end

-- The same, for an edit that must take effect everywhere.
function editing.edit(name, ...) t.equal({ editing.try(name, ...) }, { true }) end

function editing.force(name) t.equal({ hot.reload(name, { force = true }) }, { true }) end

-- The same, for one that must succeed with a text. Returns that.
function editing.told(name, ...)
  local ok, text = editing.try(name, ...)
  assert(ok, text)
  return (assert(text, "the reload gave no text"))
end

return editing
