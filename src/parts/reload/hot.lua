-- corort.hot: runs a module's file again, and watches files. hot/graft.lua puts the new code in the old tables.
-- Each load goes through `require`, which is how the workers learn of it.
---@type corort, corort.Tools, corort.ReloadTools
local rt, tools, reload_tools = ...

if not package then tools.raise "corort.hot needs Lua's package library" end
local debug = tools.debug()

local graft = tools.load "hot.graft"
local loaded, preload, common = package.loaded, package.preload, tools.common()

local DEFAULT_INTERVAL = 0.25

---@class corort.HotModule
---@field name string
---@field kept table<any, table>
---@field parts table<string, corort.HotPart> By their path from the module.
---@field value table?
---@field scope corort.Scope?
---@field origin any What the searcher said of it: for a Lua file, its path.
---@field text string? The file as it was last tried.
---@field seen string? The file as the watcher last saw it.
---@field loading boolean?

---@type table<string, corort.HotModule>, corort.HotModule[]
local modules, in_order = {}, {}
---@type table<string, table<any, table>>
local kept_by_source = {}

local hot = { reloaded = rt.signal { name = "reloaded" } }

---@param path any
---@return string?
local function read(path)
  if type(path) ~= "string" or not io then return nil end
  local file <close> = io.open(path, "rb")
  return file and file:read "a"
end

---@param name string
---@return function loader
---@return any origin
local function search(name)
  local reasons = {}
  for _, searcher in ipairs(package.searchers) do
    local loader, origin = searcher(name)
    if type(loader) == "function" then return loader, origin end
    if type(loader) == "string" then reasons[#reasons + 1] = "\n\t" .. loader end
  end
  error(("module '%s' not found:%s"):format(name, table.concat(reasons)), 0)
end

---Returns the module's file, or for a module from elsewhere its compiled code.
---@param module corort.HotModule
---@return string?
local function text_of(module)
  local text = read(module.origin)
  if text then return text end
  local found, loader = pcall(search, module.name)
  if not found then return not loader:find "^module '.*' not found" and loader or nil end
  return select(2, pcall(string.dump, loader))
end

---Has `require` run the file, and get the module's lasting table in place of the one that the file returns.
---@param module corort.HotModule
local function run_file(module)
  local name, own_preload = module.name, preload[module.name]
  local older = module.value and graft.all_tables()
  module.text = text_of(module) or module.text
  local loader, origin = search(name)
  if origin ~= module.origin then
    module.origin = origin
    module.text = text_of(module)
  end
  local source = debug.getinfo(loader, "S").source
  kept_by_source[source] = module.kept
  preload[name] = function()
    preload[name] = own_preload
    reload_tools.expect(name, loader, origin)
    local fresh = loader(name, origin)
    if fresh == nil then fresh = loaded[name] end
    if type(fresh) ~= "table" then
      error(("the module '%s' must return a table to be reloaded, not a %s"):format(name, type(fresh)), 0)
    end
    loaded[name] = nil
    module.value = graft.join(module, fresh, source, older)
    return module.value
  end
  loaded[name] = nil
  require(name)
end

---@param module corort.HotModule
---@return boolean ok
---@return any error
local function load_in_new_scope(module)
  local name, scope = module.name, rt.root:scope { name = module.name }
  local own_preload, undo = preload[name], graft.remember(module)
  ---@type boolean, any
  local ok, problem = false, ("the load of '%s' was cancelled"):format(name)
  local outer, after_reload = common.after_reload, {}
  module.loading = true
  -- The watchdog ends a task past any pcall, and may end the caller too.
  scope:spawn({ name = "load " .. name }, function()
    rt.finally(function(status, err)
      module.loading, preload[name], common.after_reload = false, own_preload, outer
      if status == "failed" then problem = err end
      if ok then return end
      undo()
      loaded[name] = module.value
      for place = #after_reload, 1, -1 do after_reload[place](false) end
    end)
    if module.value then common.after_reload = after_reload end
    ok, problem = pcall(run_file, module)
  end)
  module.loading = false
  local loser = scope
  if ok then loser, module.scope = module.scope, scope end
  if loser then loser:kill() end
  for place = ok and #after_reload or 0, 1, -1 do after_reload[place](true) end
  return ok, problem
end

---@param name any
---@param caller string
local function check_name(name, caller)
  if type(name) ~= "string" then tools.raise(("%s needs a module's name, not a %s"):format(caller, type(name))) end
end

---For one that plain `require` has loaded already.
---@param module corort.HotModule
---@param value any
local function adopt(module, value)
  if type(value) ~= "table" then
    tools.raise(("the module '%s' must return a table to be reloaded, not a %s"):format(module.name, type(value)))
  end
  module.origin = package.searchpath(module.name, package.path)
  module.text, module.value = text_of(module), value
  if not module.origin then return end
  local source = "@" .. module.origin
  module.kept = kept_by_source[source] or module.kept
  graft.join(module, value, source)
end

---@param name string
---@return table
---@return any origin
function hot.require(name)
  check_name(name, "hot.require")
  local module = modules[name] or { name = name, kept = {}, parts = {} }
  if loaded[name] and (module.value or module.loading) then return loaded[name] end
  if module.loading then tools.raise(("the module '%s' requires itself"):format(name)) end
  if not modules[name] then modules[name], in_order[#in_order + 1] = module, module end
  if loaded[name] then
    adopt(module, loaded[name])
    return module.value
  end
  local ok, problem = load_in_new_scope(module)
  if not ok then error(problem, 0) end
  return module.value, module.origin
end

---@param key any
---@param initial table
---@return table
function hot.keep(key, initial)
  if key == nil or key ~= key then tools.raise("hot.keep needs a key, not " .. tostring(key)) end
  if type(initial) ~= "table" then tools.raise("hot.keep needs a table to keep, not a " .. type(initial)) end
  local caller = debug.getinfo(2, "S")
  if not caller or caller.what == "C" or debug.getinfo(1, "t").istailcall then
    tools.raise "hot.keep cannot tell which module called it: call it directly, and not as `return hot.keep(...)`"
  end
  local kept = kept_by_source[caller.source] or {}
  kept_by_source[caller.source] = kept
  kept[key] = kept[key] or initial
  return kept[key]
end

---@param name string
---@return true?
---@return string? message
function hot.reload(name)
  check_name(name, "hot.reload")
  local module = modules[name]
  if module and module.loading then return nil, ("the module '%s' is being loaded"):format(name) end
  if not (module and module.value) then return nil, ("the module '%s' was not loaded by hot.require"):format(name) end
  local ok, problem = load_in_new_scope(module)
  if not ok then return nil, tostring(problem) end
  hot.reloaded:fire(name)
  return true
end

---An editor that is saving leaves the file missing, empty or half written. So a text counts once it is seen twice.
---@param module corort.HotModule
---@return boolean
local function has_settled_on_new_text(module)
  local before = module.seen
  module.seen = module.value and text_of(module)
  return module.seen == before and before ~= nil and before ~= "" and before ~= module.text
end

---@param name string
local function reload_or_fail(name)
  local ok, message = hot.reload(name)
  if not ok then error(("'%s' was not reloaded: %s"):format(name, message), 0) end
end

---@param seconds number?
---@return corort.Handle
function hot.watch(seconds)
  if seconds == nil then seconds = DEFAULT_INTERVAL end
  if type(seconds) ~= "number" or seconds ~= seconds or seconds < 0 then
    local given = type(seconds) == "number" and seconds or "a " .. type(seconds)
    tools.raise("hot.watch needs a number of seconds, 0 or more, not " .. given)
  end
  local service, interval = rt.service "corort.hot", rt.real_seconds(seconds)
  return service:spawn({ name = "watch", key = "watch", segment = "update" }, function()
    while true do
      rt.wait(interval)
      for _, module in ipairs(in_order) do
        if has_settled_on_new_text(module) then service:spawn({ name = "reload" }, reload_or_fail, module.name) end
      end
    end
  end)
end

return hot
