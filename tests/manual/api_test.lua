-- The runtime, the annotations and the reference must name the same functions, fields and methods.
local root = assert(..., "usage: corort --fast api_test.lua SOURCE_DIR")

local rt = require "corort"
local durable = require "corort.durable"

local ANNOTATIONS = {
  "corort.lua", "corort/buffer.lua", "corort/events.lua", "corort/handles.lua", "corort/input.lua", "corort/scope.lua",
  "corort/rewind.lua", "corort/hot.lua", "corort/durable.lua", "corort/save.lua",
}
local REFERENCE = {
  "lua.md", "events.md", "threads.md", "input.md", "tweens.md", "rewind.md", "saving.md", "hot-reload.md",
  "debugging.md", "durable.md",
}

local function nothing() end

local function make_run()
  local made
  durable.define("sample", function(run) made = run end)
  durable.start "sample"
  return made
end

-- Objects of every kind, under the name that the annotations and the reference use for them.
local SAMPLES = {
  handle = {
    rt.spawn(nothing), rt.all { 1 }, rt.all_settled { 1 }, rt.race { 1 }, rt.any { 1 },
    rt.timeout(1, 2), rt.signal():connect(nothing), rt.scope():hold(),
  },
  tween = { rt.tween({ x = 0 }, 1, { x = 1 }) },
  timer = { rt.after(1, nothing), rt.every(1, nothing) },
  semaphore = { rt.semaphore(1) },
  permit = { rt.semaphore(1):acquire() },
  job = { rt.work(nothing) },
  threaded = { rt.threaded(nothing) },
  scope = { rt.scope(), rt.root, rt.group "sample", rt.service "sample" },
  signal = { rt.signal() },
  promise = { rt.promise() },
  channel = { rt.channel(), rt.signal():listen() },
  run = { make_run() },
  buffer = { rt.buffer(1) },
  instruction = { rt.next_frame, rt.seconds(1), rt.when(nothing), rt.skippable(1), rt.shield(rt.spawn(nothing)) },
}
local BASE = { timer = "handle", tween = "handle", job = "handle", threaded = "job" }
local MODULES = {
  rt = rt, input = require "corort.input", hot = require "corort.hot", durable = durable, save = require "corort.save",
}
local MODULE_OF_CLASS = { corort = "rt", ["corort.hot"] = "hot", ["corort.save"] = "save" }

local problems = {}

local function complain(format, ...)
  problems[#problems + 1] = format:format(...)
end

local function methods_of(object)
  local methods = getmetatable(object).__index or {}
  assert(type(methods) == "table", "the methods of " .. tostring(object) .. " cannot be listed")
  return methods
end

-- Each name that a script can reach, such as "rt.spawn" or "scope:kill".
local function real_names()
  local names = {}
  for module_name, module in pairs(MODULES) do
    for name in pairs(module) do names[module_name .. "." .. name] = true end
  end
  for kind, samples in pairs(SAMPLES) do
    for _, sample in ipairs(samples) do
      for name in pairs(methods_of(sample)) do names[kind .. ":" .. name] = true end
    end
  end
  return names
end

local function check_comment(name, parameters, comment)
  if not comment:match "^%-%-%-[^@]" then complain("%s has no description in the annotations", name) end
  for parameter in parameters:gmatch "[^, ]+" do
    if not comment:find("---@param " .. parameter, 1, true) then complain("%s lacks @param %s", name, parameter) end
  end
end

local function annotated_names()
  local names = {}
  for _, file in ipairs(ANNOTATIONS) do
    local comment, class = "", nil
    for line in io.lines(root .. "/scripts/annotations/" .. file) do
      class = line:match "^%-%-%-@class ([%w_.]+)" or class
      local field = MODULE_OF_CLASS[class] and line:match "^%-%-%-@field ([%w_]+)"
      if field then names[MODULE_OF_CLASS[class] .. "." .. field] = true end

      local name, parameters = line:match "^function ([%w_.:]+)%((.*)%) end$"
      if name then
        names[name:gsub("^Run:", "run:")] = true
        check_comment(name, parameters, comment)
      end
      comment = line:match "^%-%-%-" and comment .. line .. "\n" or ""
    end
  end
  return names
end

-- A name has its line in the reference when it opens a code span in the first cell of a table row.
local function documented_names()
  local names = {}
  for _, page in ipairs(REFERENCE) do
    for line in io.lines(root .. "/docs/" .. page) do
      for owner, rest in (line:match "^|([^|]*)|" or ""):gmatch "`(%l+)([.:][%w_]+)" do
        if MODULES[owner] or SAMPLES[owner] then names[owner .. rest] = true end
      end
    end
  end
  return names
end

local function is_listed(listed, name)
  if listed[name] then return true end
  local kind, method = name:match "^(%l+):(.*)"
  return BASE[kind] ~= nil and is_listed(listed, BASE[kind] .. ":" .. method)
end

local function compare(real, listed, place)
  for name in pairs(real) do
    if not is_listed(listed, name) then complain("%s is missing from %s", name, place) end
  end
  for name in pairs(listed) do
    if not real[name] then complain("%s is in %s, but does not exist", name, place) end
  end
end

local real = real_names()
compare(real, annotated_names(), "the annotations")
compare(real, documented_names(), "the reference")

table.sort(problems)
for _, problem in ipairs(problems) do print(problem) end
rt.quit(#problems == 0 and 0 or 1)
