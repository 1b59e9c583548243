-- How things end: results, failures, kills, cleanups and reports.
local turns = require "model.turns"
local world = require "model.world"

local endings = {}

function endings.report(err) world.on_error { error = err } end

function endings.call(context, fn, ...)
  local ok, err = world.pcall_as(context, fn, ...)
  if not ok then endings.report(err) end
end

function endings.track(failure)
  if not failure.tracked then table.insert(world.failures, failure) end
  failure.tracked = true
end

-- A failure that has woken a waiter is kept for it.
function endings.report_unheeded()
  local failures = world.failures
  world.failures = {}
  for _, failure in ipairs(failures) do
    local claimed = world.select(function(node) return node.claim == failure end)[1]
    if not failure.received then
      if claimed then table.insert(world.failures, failure) else endings.report(failure.error) end
    end
  end
end

-- What join returns.
function endings.outcome(subject)
  if subject.state == "failed" then return "failed", subject.failure.error end
  if subject.state == "cancelled" then return "cancelled" end
  return "done", table.unpack(subject.results, 1, subject.results.n)
end

local function call_watcher(subject, watcher)
  endings.call({ node = watcher.owner, orphaned = watcher.owner.killed }, watcher.fn, endings.outcome(subject))
end

function endings.watch(subject, fn)
  local watcher = { owner = world.owner(), fn = fn }
  if subject.settled then call_watcher(subject, watcher) else table.insert(subject.watchers, watcher) end
end

function endings.announce(subject)
  for _, waiter in ipairs(turns.waiters(subject)) do
    if waiter.wait == subject then waiter.claim = subject.failure end
    turns.wake(waiter)
  end
  for _, watcher in ipairs(subject.watchers) do call_watcher(subject, watcher) end
end

-- Ends one node, and runs no script.
function endings.finish(node, state, results)
  node.state, node.results = state, results
  turns.cancel(node)
  if node.kind == "hold" then turns.release_held() end
  local scope = node.owner
  while scope do
    local waiters = scope.kind == "scope" and turns.waiters(scope)
    if waiters and waiters[1] and world.count_work(scope) == 0 then
      for _, waiter in ipairs(waiters) do turns.wake(waiter) end
    end
    scope = scope.owner
  end
end

-- Runs the cleanups of a node that has ended, and tells those who wait for it.
function endings.settle(node)
  if node.settled then return end
  node.settled = true
  if node.claim and node.claim.pass_on then node.claim:pass_on(node) end
  node.claim = nil
  if node.clean_up then node:clean_up() end
  endings.announce(node)
end

function endings.settle_all(doomed)
  for _, node in ipairs(doomed) do endings.settle(node) end
end

function endings.doom_children(node, doomed)
  for index = #node.children, 1, -1 do endings.doom(node.children[index], doomed) end
  return doomed
end

-- Everything that a kill reaches is cancelled before the first cleanup runs.
function endings.doom(node, doomed)
  if node.killed then return doomed end
  endings.doom_children(node, doomed)
  if node.permanent then return doomed end
  for _, hold in ipairs(node.holds) do endings.doom(hold, doomed) end
  if world.is_active(node) then endings.finish(node, "cancelled") end
  node.killed = true
  if not node.executing then table.insert(doomed, node) end
  return doomed
end

function endings.kill(node) endings.settle_all(endings.doom(node, {})) end

function endings.fail(node, failure)
  if not world.is_active(node) then return endings.report(failure.error) end
  node.failure = failure
  endings.finish(node, "failed")
  endings.track(failure)
  endings.kill(node)
end

return endings
