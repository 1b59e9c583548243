-- Loads a save, all at once or not at all.
--
--   1. The modules that the saved game had are required, and its code is found (patch.lua).
--   2. Its objects are made. Nothing of the running game leads to them yet.
--   3. The two games change places, the nodes are built, and any patch is applied. Then they change back.
--   4. Nothing can refuse the save any more. The running game is killed, and they change places for good.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local rt, tools, live, game = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local files, origins = tools.require "live.files", tools.require "live.origins"
local file, names, world = tools.require "save.file", tools.require "save.names", tools.require "save.world"
local new_code, paths = tools.require "save.versions", tools.require "save.paths"
local generator, loaded = tools.require("live.watchers").generator, package.loaded

local LEAST_MILLIONS_OF_STEPS, BYTES_FOR_A_MILLION_STEPS = 100, 1000

---@class corort.Load
---@field options corort.AnySaveOptions
---@field key string
---@field codec corort.Codec
---@field code corort.LoadedCode
---@field marker table The loaded game's objects are all newer than this.
---@field root corort.World
---@field about any
---@field history corort.History
---@field missing table<table, string> The stand-ins for natives that this process lacks, with their names.
---@field real_input table?
---@field host userdata? The host's bytes, where it can read them.
---@field portables table<string, table> Those that this process has not declared.
---@field stage userdata?
---@field tables table[] The pairs that an exchange swaps.
---@field data table[] Those of them that are the game's data, and not its history or code.
---@field is_in_place boolean?
---@field patch corort.Patch?
---@field journal corort.LogEntry[] What requiring the modules has written.
---@field begun corort.Instance[] The top levels that have run for that.
---@field paths table<string, string> The fields of `package` from before that.
---@field had table<string, any> The modules from before that.
---@field scope corort.Scope? What they have started.
local Load = {}
Load.__index = Load

-- Modules

---A module that a patch has removed is no error here. Its functions are gone, and are dealt with as such. Nor is a
---top level that fails, since it may need the game as it was when it was first required. The save has what it made.
---@param modules string[]
local function require_all(modules)
  for _, name in ipairs(modules) do
    local ok, problem, count = true, nil, #files.begun
    if not loaded[name] then ok, problem = pcall(require, name) end
    local has_run = files.begun[count + 1] and problem ~= "not enough memory"
    local is_gone = not ok and tostring(problem):find(("module '%s' not found"):format(name), 1, true)
    if not ok and not has_run and not is_gone then error(problem, 0) end
  end
end

---@param manifest corort.Manifest
function Load:require_modules(manifest)
  self.paths = { path = package.path, cpath = package.cpath }
  paths.extend(manifest)
  for name, module in next, loaded do self.had[name] = module end
  local has_scope, scope = live.call_as(rt.root, rt.scope)
  if not has_scope then error(scope, 0) end
  self.scope = scope
  origins.journal, files.begun = self.journal, self.begun
  local was_called, ok, problem = pcall(live.call_as, self.scope, require_all, manifest.modules)
  origins.journal, files.begun = nil, nil
  live.end_broken_runs()
  if not was_called or not ok then error(was_called and problem or ok, 0) end
  names.catch_up()
end

function Load:forget_modules()
  for field, path in next, self.paths do package[field] = path end
  for i = #self.journal, 1, -1 do
    local entry = self.journal[i]
    if not entry.is_own then origins.set(entry.target, entry.key, entry.before) end
    self.journal[i] = nil
  end
  for name, module in next, self.scope and loaded or {} do
    if self.had[name] == nil and not names.fixed[module] and not tostring(name):find "^corort%." then
      files.instances[files.modules[name] or false], files.modules[name], loaded[name] = nil, nil, nil
    end
  end
end

-- Objects

---Makes the values whose types have pack functions, the inner ones first, and puts them in their stand-ins' places.
---@param packed any[] Each stand-in is followed by the name of its type and its data.
local function unpack_all(packed)
  local positions, made, seen, replacements = {}, {}, {}, {}
  for i = 1, #packed, 3 do positions[packed[i]] = i end
  ---@param stack any[]
  ---@param value any
  local function visit(stack, value)
    if type(value) == "table" and not seen[value] and not names.fixed[value] then stack[#stack + 1] = value end
  end
  for i = 1, #packed, 3 do
    local stack = { packed[i] }
    while stack[1] do
      local top = stack[#stack]
      local position = positions[top]
      if not seen[top] then
        seen[top] = position and { packed[position + 2] } or top
        if position and rawequal(seen[top][1], packed) then seen[top][1] = nil end
        for key, value in next, seen[top] do
          visit(stack, key)
          visit(stack, value)
        end
      else
        local contents = seen[top]
        stack[#stack] = nil
        for key, value in next, contents do
          if made[value] then rawset(contents, key, made[value]) end
        end
        if position and not made[top] then
          made[top] = game.unpack(packed[position + 1], contents[1])
          table.move({ top, made[top] }, 1, 2, #replacements + 1, replacements)
        end
      end
    end
  end
  positions, made, seen = nil, nil, nil -- luacheck: ignore 311
  tools.require("live.update").replace(replacements)
end

---@param bytes string
---@param section corort.Section
function Load:decode(bytes, section)
  local missing, find_table, portables = {}, world.finder(self.code.renamed)
  self.portables = portables
  ---@diagnostic disable-next-line: missing-fields
  self.codec = { codes = self.code.addresses, secret = self.key }
  function self.codec.resolve(name)
    local value = names.find(self.code:present_name(name))
    value = value or find_table(name) or self.code:find(name)
    if value then return value end
    value = {}
    missing[value] = name ~= "nothing" and name or nil
    return value
  end
  self.root = game.decode(self.codec, bytes, section.first, section.last)
  self.history, self.missing, self.codec.objects = self.codec.annex, missing, nil
  local root = self.root
  if type(root) ~= "table" or type(self.history) ~= "table" then file.damaged() end
  world.rename_modules(root, self.history, self.code.renamed)
  world.keep_data_of_gone(self.history)
  self.code:follow_moves(self.history.instances)
  -- A library that this host lacks is an ordinary table here, with what the game had put in it.
  for library in next, root.libraries do missing[library] = nil end
  game.load_records(self.codec.records)
  if self.codec.packed[1] then
    unpack_all(self.codec.packed)
    game.check_stacks(self.codec.coroutines)
  end
  self.host = root.host and game.host_bytes(root.host)
end

-- The two games

function Load:exchange()
  game.exchange_tables(self.tables)
  game.exchange(self.stage)
  self.is_in_place = not self.is_in_place
end

---@param bytes string
---@param path string?
function Load:prepare(bytes, path)
  local options = self.options
  local key = file.key_for({ path = path, options = options }, false)
  local sections, is_signed = file.open(bytes, key, options, path)
  -- The engine takes a save's history and outlines at their word, so an altered one could lead it round in circles.
  if not is_signed then game.limit_steps(LEAST_MILLIONS_OF_STEPS + #bytes // BYTES_FOR_A_MILLION_STEPS) end
  self.key = not is_signed and file.find_key(bytes) or key or ""
  self.about = file.decode_plain(bytes, self.key, sections[1].first, sections[1].last)
  local manifest = file.decode_plain(bytes, self.key, sections[file.MANIFEST].first, sections[file.MANIFEST].last)
  paths.check_main(manifest)
  self:require_modules(manifest)
  self.real_input = game.real_input()
  if self.real_input then self.real_input.is_load, self.real_input.is_fresh = true, options.no_cleanups end
  self.code, self.marker = new_code(manifest, options, self.key), {}
  self:decode(bytes, sections[file.BODY])
  local needs_patch = next(self.code.targets) ~= nil or next(self.missing) ~= nil
  local patch = needs_patch and tools.require "save.patch"
  self.data = world.prepare(self.root, needs_patch)
  self.tables = table.move(self.data, 1, #self.data, 1, {})
  world.prepare_history(self.history, self.tables)
  self.code:prepare(self.history.script_cells, self.tables)
  self.stage = game.new_stage()
  self:exchange()
  game.build(self.stage, self.root.nodes, self.codec.shared)
  self.root.nodes = nil
  self.patch = patch and patch(self) or nil
  self:exchange()
end

---Leaves the running game as it was. None of this needs memory, but for putting back what a module has removed.
---@param random string?
function Load:give_up(random)
  if self.is_in_place then self:exchange() end
  if self.stage then game.discard(self.stage) end
  if self.scope then game.discard_node(self.scope) end
  -- What a top level has started through a scope of the running game is not in that one.
  for _, instance in ipairs(self.begun) do
    for _, start in ipairs(instance.origin.starts) do game.discard_node(start.result) end
  end
  for _, t in ipairs(self.codec and self.codec.finalized or self.journal) do
    if self.codec then debug.setmetatable(t, nil) end
  end
  if random then live.swap_bytes(generator, random) end
  self:forget_modules()
end

---The steps that follow the exchange. Each is tried whatever became of those before it.
---@type fun(self: corort.Load)[]
local LAST_STEPS = {
  function(self) world.install(self.root) end,
  function(self)
    for name, t in next, self.portables do rt.portable(name, t) end
    self.code:announce()
  end,
  function(self) game.set_real_input(self.real_input) end,
  function(self)
    game.activate(self.stage)
    game.track_failures(self.root.failures)
  end,
  function(self)
    self.tables, self.stage, self.had, self.begun = {}, nil, {}, {}
    tools.require "save.survivors"(self.code.lines, self.marker, self.codec.coroutines, self.data)
  end,
  function(self) game.restore_host(self.host) end,
  function(self)
    local text = self.patch and self.patch.text
    for _, promise in ipairs(self.root.writers) do promise:resolve(table.unpack { "loaded", text }) end
    if text and not self.root.writers[1] then
      live.tell(("corort: the save was made with other code\n%s\n"):format(text))
    end
  end,
  function(self)
    if self.patch then self.patch:drop_lost() end
  end,
  function(self)
    if self.options.migrate then game.migrate(self.options.migrate, self.about) end
  end,
  function(self)
    if self.patch and not game.is_half_migrated() then self.patch:conclude() end
  end,
}

function Load:commit()
  game.discard_node(self.scope)
  if not self.options.no_cleanups then game.end_game() end
  self:exchange()
  game.discard(self.stage)
  if self.options.no_cleanups then game.forget_failures() end
  for _, step in ipairs(LAST_STEPS) do game.call_or_report(step, self) end
end

---@param request corort.SaveRequest
---@param only_checks boolean?
---@return string? text What a reload would say of the patch.
return function(request, only_checks)
  local bytes, problem = request.bytes, nil
  if request.path then bytes, problem = live.read_file(request.path) end
  if not bytes then error(problem, 0) end
  local self = setmetatable({ options = request.options, journal = {}, begun = {}, had = {}, paths = {} }, Load)
  local random = generator and live.swap_bytes(generator)
  local ok, failure = pcall(self.prepare, self, bytes, request.path)
  game.limit_steps()
  if ok and not only_checks then return self:commit() end
  self:give_up(random)
  if ok then return self.patch and self.patch.text end
  -- An error in the library's own Lua means that the save is not shaped as it should be.
  local is_ours = type(failure) ~= "string" or failure:find "^corort%.[%w_.]+:%d+:" or failure:find "^table index is"
  error(is_ours and "it is damaged" .. (type(failure) == "string" and (" (%s)"):format(failure) or "") or failure, 0)
end
