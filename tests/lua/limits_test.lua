-- max_tasks, nesting, the watchdog, the memory limit, and very deep trees.
local rt = require "corort"
local shell = require "shell"
local t = require "harness"

local WATCHDOG = "--watchdog " .. shell.watchdog_seconds

t.case("max_tasks refuses by name, and room comes back", function()
  rt.configure { max_tasks = 10 }
  local scope = rt.scope()
  for _ = 1, 8 do scope:spawn(t.returns_after(0.1)) end
  t.raises("max_tasks", rt.spawn, t.nothing)
  t.raises("max_tasks", rt.defer, t.nothing)
  t.raises("max_tasks", function() rt.wait(rt.all { t.nothing }) end)
  t.equal({ rt.stats().tasks, t.frames_for(scope) }, { 10, 6 })
  for _ = 1, 100 do rt.spawn(t.nothing) end
end)

t.case("a combinator that hits max_tasks half way leaves nothing running", function()
  rt.configure { max_tasks = 5 }
  t.raises("max_tasks", function() rt.wait(rt.all { t.forever, t.forever, t.forever, t.forever }) end)
  t.equal(rt.stats().tasks, 2)
end)

t.case("spawns nest at least 50 deep, and then are refused by name", function()
  local depth = 0
  local function nest()
    depth = depth + 1
    rt.wait(rt.spawn(nest))
  end
  t.raises("max_depth", nest)
  t.between(depth, 51, 200)
end)

t.case("endless recursion through a signal or a combinator is refused by name", function()
  local signal = rt.signal()
  signal:connect(function() signal:fire() end)
  signal:fire()
  rt.wait()
  t.reported("max_depth")
  local function nest() rt.wait(rt.all { nest }) end
  t.raises("max_depth", nest)
end)

local function spin() while true do end end
local SPIN_LINE = t.here(-1)

for _, example in ipairs {
  { "a loop", spin },
  { "a loop under pcall", function() while true do pcall(spin) end end },
  { "a loop under xpcall with a looping handler", function() while true do xpcall(spin, spin) end end },
  { "a loop in its own coroutine", function() while true do coroutine.resume(coroutine.create(spin)) end end },
  { "a loop in a sort comparator", function() while true do pcall(table.sort, { 1, 2 }, spin) end end },
} do
  t.case("the watchdog fails a task in " .. example[1], WATCHDOG, function()
    local bystander = rt.spawn(t.returns_after(0.1, "unharmed"))
    t.contains(t.raises("watchdog", rt.wait, rt.spawn(function()
      local _ <close> = t.closer(t.logger("closed"))
      example[2]()
    end)), SPIN_LINE)
    t.logged("closed")
    t.equal(rt.wait(bystander), "unharmed")
  end)
end

t.case("the watchdog stops a loop of waits that end at once", WATCHDOG, function()
  t.raises("watchdog", rt.wait, rt.defer(function()
    while true do coroutine.yield(rt.continue) end
  end))
end)

t.case("the watchdog stops timers, predicates, connections and cleanups", WATCHDOG, function()
  t.raises("watchdog", rt.wait, rt.after(0, function() while true do pcall(spin) end end))
  t.raises("watchdog", rt.wait, rt.spawn(rt.wait_until, function() return rt.frame_count() > 2 and spin() end))
  local signal = rt.signal()
  signal:connect(spin)
  signal:fire()
  rt.spawn(function()
    local _ <close> = t.closer(spin)
    t.forever()
  end):kill()
  rt.wait()
  t.reported("watchdog")
  t.reported("watchdog")
end)

t.case("the watchdog counts each resume alone, and spares workers", WATCHDOG, function()
  local function burn(seconds)
    local start = rt.clock()
    repeat until rt.clock() - start > seconds
  end
  local job, tasks = rt.work(burn, shell.watchdog_seconds * 1.5), {}
  for i = 1, 150 do tasks[i] = rt.defer(burn, shell.watchdog_seconds / 100) end
  rt.wait(rt.all(tasks))
  t.equal(job:join(), "done")
end)

local function hoard()
  local list = {}
  while true do list[#list + 1] = ("x"):rep(1000) .. #list end
end

t.case("the task or job that hits the memory limit fails, again and again", "--memory 8", function()
  local bystander = rt.spawn(t.returns_after(0.1, "unharmed"))
  for _ = 1, 3 do
    t.raises("memory limit", rt.wait, rt.spawn(function()
      local _ <close> = t.closer(t.logger("closed"))
      hoard()
    end))
    t.logged("closed")
    t.raises("memory limit", rt.wait, rt.after(0, hoard))
    t.raises("memory limit", rt.wait, rt.work(hoard))
  end
  t.raises("memory", rt.buffer, 20000000)
  t.equal({ rt.wait(bystander), rt.wait(rt.work(math.abs, -1)) }, { "unharmed", 1 })
end)

t.case("a failure is reported even while the memory stays full", "--memory 8", function()
  local chain
  rt.spawn({ name = "hoarder" }, function()
    while true do chain = { chain } end
  end)
  rt.wait()
  chain = nil
  t.equal(t.reported("memory").name, "hoarder")
end)

t.case("endless starting hits the memory limit and cleans up", "--memory 8", function()
  for _, start in ipairs {
    function() rt.spawn(t.forever) end,
    function() rt.after(9, t.nothing) end,
    function() rt.tween({ x = 0 }, 9, { x = 1 }) end,
    function() rt.race { rt.signal(), 9 } end,
  } do
    t.raises("memory", rt.wait, rt.spawn(function()
      while true do start() end
    end))
    t.equal(rt.root:count(), 2)
    collectgarbage()
    rt.wait()
    while t.reports[1] do t.reported("memory") end -- a race that had just begun may have failed too
  end
end)

t.case("a tree a million deep is counted, paused, scaled and killed without recursion", function()
  local top = rt.scope()
  local bottom = top
  for _ = 1, t.big(1000000) do bottom = bottom:scope() end
  local timer = bottom:every(1, t.nothing)
  top:pause()
  t.equal({ timer:status(), top:count() }, { "paused", 1 })
  top:resume()
  top:set_time_scale(2)
  t.equal(t.frames_for(bottom:after(1, t.nothing)), 30)
  top:kill()
  t.equal(timer:status(), "cancelled")
end)

t.case("a deep chain of scaled scopes keeps time", function()
  local top = rt.scope()
  local bottom = top
  for i = 1, 2 * t.big(25000) do
    bottom = bottom:scope()
    bottom:set_time_scale(i % 2 == 0 and 2 or 0.5)
  end
  t.equal(t.frames_for(bottom:after(0.1, t.nothing)), 6)
end)

t.case("a deep chain of live tasks is listed and closed from the bottom", function()
  local depth, closed, built = t.big(20000), 0, rt.promise()
  local function link(level)
    local _ <close> = t.closer(function()
      assert(level == depth - closed)
      closed = closed + 1
    end)
    if level < depth then rt.defer(link, level + 1) else built:resolve() end
    t.forever()
  end
  local top = rt.spawn(link, 1)
  rt.wait(built)
  t.equal(#rt.tasks(), depth + 2)
  assert(#rt.dump() < depth * 1000, "indentation grows without bound")
  top:kill()
  t.equal(closed, depth)
end)

t.case("a long chain of kills through <close> does not overflow the stack", function()
  local first = rt.spawn(t.forever)
  local last = first
  for _ = 1, t.big(20000) do
    last = rt.spawn(function(previous)
      local _ <close> = previous
      t.forever()
    end, last)
  end
  last:kill()
  t.equal({ first:status(), rt.stats().tasks }, { "cancelled", 2 })
end)

local function in_generator() for _ in coroutine.wrap(spin) do t.nothing() end end
local function in_comparator() table.sort({ 1, 2 }, spin) end

for _, loop in ipairs { { "generator", in_generator }, { "comparator", in_comparator } } do
  t.case("the watchdog closes what a pcall around a " .. loop[1] .. " holds", WATCHDOG, function()
    t.raises("watchdog", rt.wait, rt.spawn(function()
      local _ <close> = t.closer(t.logger("outer"))
      while true do
        pcall(function()
          local _ <close> = t.closer(t.logger("inner"))
          local _ <close> = t.closer(function() t.log((pcall(rt.wait, 0))) end)
          loop[2]()
        end)
        t.log("went on")
      end
    end))
    t.logged("false inner outer")
  end)
end

t.case("the watchdog stops a cleanup that loops while its task is being stopped", WATCHDOG, function()
  t.raises("watchdog", rt.wait, rt.spawn(function()
    while true do
      pcall(function()
        local _ <close> = t.closer(function() while true do pcall(spin) end end)
        in_comparator()
      end)
    end
  end))
end)

t.case("the watchdog stops a task that starts runaways without end", WATCHDOG, function()
  rt.on_error(t.nothing)
  t.raises("watchdog", rt.wait, rt.spawn(function()
    while true do rt.spawn(spin) end
  end))
end)

t.case("a key makes room under max_tasks", function()
  local scope = rt.scope()
  scope:spawn({ key = "k" }, t.forever)
  rt.configure { max_tasks = rt.stats().tasks }
  t.equal(scope:spawn({ key = "k" }, t.forever):status(), "running")
end)

for _, hog in ipairs {
  { "timers", function() rt.after(100, print) end },
  { "tweens", function() rt.tween({ x = 1 }, 100, { x = 2 }) end },
} do
  t.case("a task that fills memory with " .. hog[1] .. " leaves the others room", "--memory 8", function()
    t.raises("limit is 8 MB", rt.wait, rt.spawn(function() while true do hog[2]() end end))
    rt.wait()
    local list = {}
    for i = 1, 30000 do list[i] = {} end
    t.equal(#list, 30000)
  end)
end
