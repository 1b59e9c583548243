-- usage: corort --fast input_test.lua CASE
local rt = require "corort"
local input = require "corort.input"

local case = {}

local function eq(actual, expected)
  if actual ~= expected then error(("expected %s, got %s"):format(expected, actual), 2) end
end

local function joined(...)
  local values = table.pack(...)
  for i = 1, values.n do values[i] = tostring(values[i]) end
  return table.concat(values, " ")
end

-- Returns a function that gives every fire of the signal so far.
local function record(signal)
  local fires = {}
  signal:connect(function(...) fires[#fires + 1] = joined(...) end)
  return function() return table.concat(fires, ", ") end
end

local function refused(expected, fn, argument)
  local ok, message = pcall(function() fn(argument) end)
  assert(not ok, "accepted, but expected: " .. expected)
  assert(message:find(expected, 1, true) and message:find "input_test.lua:%d+:", message)
end

local function double_tap(x, y)
  input.feed { type = "tap" }
  input.feed { type = "tap", x = x, y = y }
end

-- Asks double_tapped once in every pass of these segments.
local function poll(segments)
  local seen = {}
  for _, segment in ipairs(segments) do
    rt.spawn({ segment = segment }, function()
      while true do
        local happened, x, y = input.double_tapped()
        if happened then seen[#seen + 1] = joined(segment, rt.frame_count(), x, y) end
        rt.wait()
      end
    end)
  end
  return function() return table.concat(seen, ", ") end
end

function case.waits_return_what_happened()
  input.play {
    { at = 0.1, type = "key_down", key = "a" },
    { at = 0.2, type = "key_up", key = "a" },
    { at = 0.3, type = "button_down", x = 1, y = 2 },
    { at = 0.4, type = "touch_down", x = 3, y = 4 },
  }
  eq(joined(rt.wait(input.press())), "a")
  eq(joined(rt.wait(input.release())), "a")
  eq(joined(rt.wait(input.click())), "1 2 left")
  eq(joined(rt.wait(input.tap())), "3 4")
  eq(rt.frame_count(), 24)
end

function case.a_name_selects_its_own_events()
  local jumps, keys, menus = record(input.press "space"), record(input.press()), record(input.click "right")
  for _, key in ipairs { "a", "space", 13 } do input.feed { type = "press", key = key } end
  input.feed { type = "click" }
  input.feed { type = "click", button = "right", x = 5, y = 6 }
  eq(jumps(), "space")
  eq(keys(), "a, space, 13")
  eq(menus(), "5 6 right")
end

function case.auto_repeat_is_one_press()
  local presses, releases = record(input.press()), record(input.release())
  eq(input.is_down "w", false)
  for _ = 1, 3 do input.feed { type = "key_down", key = "w" } end
  eq(input.is_down "w", true)
  for _ = 1, 2 do input.feed { type = "key_up", key = "w" } end
  eq(input.is_down "w", false)
  eq(presses(), "w")
  eq(releases(), "w")
end

function case.listeners_get_copies_of_every_event()
  local events <close> = input.event():listen()
  local reused = { type = "click", x = 1 }
  input.feed(reused)
  reused.x = 2
  input.feed(reused)
  for _, expected in ipairs { "button_down 1", "button_up 1", "button_down 2", "button_up 2" } do
    local event = events:try_recv()
    eq(joined(event.type, event.x, event.y, event.button), expected .. " 0 left")
  end
  eq(#events, 0)
end

function case.the_window_includes_its_edge()
  local doubles = record(input.double_tap())
  local taps = {}
  for i, at in ipairs { 1, 1.35, 3, 3.36, 5, 5.1, 5.2, 5.3 } do taps[i] = { at = at, type = "tap", x = i } end
  rt.wait(input.play(taps))
  eq(doubles(), "2 0, 6 0, 8 0")
end

function case.the_window_can_be_set_and_ignores_time_scales()
  local doubles = record(input.double_tap())
  input.configure { double_tap_window = 1 }
  rt.set_time_scale(0.1)
  for i, gap in ipairs { 0, 1.1, 0.9 } do
    rt.wait(rt.real_seconds(gap))
    input.feed { type = "tap", x = i }
  end
  eq(doubles(), "3 0")
end

function case.a_hosts_timestamps_decide_the_gap()
  local doubles = record(input.double_tap())
  for i, time in ipairs { 100, 105, 2, 2.2 } do input.feed { type = "tap", time = time, x = i } end
  eq(doubles(), "4 0")
end

function case.a_pinch_is_no_double_tap()
  local doubles, taps = record(input.double_tap()), record(input.tap())
  for _, event_type in ipairs { "touch_down", "touch_up" } do
    for finger = 1, 2 do input.feed { type = event_type, finger = finger, x = finger } end
  end
  input.feed { type = "tap", finger = 3, x = 3 }
  eq(doubles(), "")
  input.feed { type = "tap", finger = 4, x = 4 }
  eq(doubles(), "4 0")
  eq(taps(), "1 0, 2 0, 3 0, 4 0")
end

function case.every_pass_of_its_frame_sees_a_scripted_double_tap()
  local seen = poll { "update", "lazy", "late", "end_of_frame" }
  input.play { { at = 0.4, type = "tap" }, { at = 0.5, type = "tap", x = 8, y = 9 } }
  rt.wait(1)
  eq(seen(), "update 30 8 9, lazy 30 8 9, late 30 8 9, end_of_frame 30 8 9")
end

function case.a_double_tap_in_a_fixed_pass_lasts_for_that_frame()
  rt.wait(rt.fixed_update)
  double_tap(1, 2)
  rt.wait(rt.end_of_frame)
  eq(joined(input.double_tapped()), "true 1 2")
  rt.wait()
  eq(joined(input.double_tapped()), "false")
end

function case.the_flag_does_not_leak_out_of_frame_zero_or_the_last_pass()
  double_tap(1, 2)
  eq(input.double_tapped(), true)
  rt.wait()
  eq(input.double_tapped(), false)
  rt.wait(rt.end_of_frame)
  double_tap(3, 4)
  eq(input.double_tapped(), true)
  rt.wait()
  eq(input.double_tapped(), false)
end

function case.events_play_in_order_of_time_then_of_listing()
  local keys = {}
  input.press():connect(function(key) keys[#keys + 1] = key .. rt.frame_count() end)
  local events = {}
  for i, at in ipairs { 1, 0.5, 1, 0, 1 } do events[i] = { at = at, type = "press", key = ("abcde"):sub(i, i) } end
  local playback = input.play(events)
  events[1].key = "changed"
  eq(rt.wait(playback), true)
  eq(table.concat(keys, " "), "d1 b30 a60 c60 e60")
end

function case.short_lists_play_too()
  local keys = record(input.press())
  eq(rt.wait(input.play {}), true)
  eq(rt.wait(input.play { { at = 0, type = "press", key = "a" } }), true)
  eq(keys(), "a")
end

function case.events_play_at_time_scale_zero()
  rt.set_time_scale(0)
  input.play { { at = 0.5, type = "click" } }
  rt.wait(input.click())
  eq(rt.frame_count(), 30)
end

function case.events_play_while_the_root_is_paused()
  rt.service("test"):connect(input.press "escape", function() rt.root:resume() end)
  input.play { { at = 0.5, type = "press", key = "escape" } }
  rt.root:pause()
  rt.wait()
  assert(rt.frame_count() == 30 or rt.frame_count() == 31, rt.frame_count())
end

function case.playback_outlives_its_caller_and_kill_all()
  rt.spawn(input.play, { { at = 0.5, type = "click", x = 1 } }):kill()
  rt.kill_all()
  eq(rt.wait(input.click()), 1)
end

function case.playback_can_be_killed_between_two_events_of_a_frame()
  local keys = record(input.press())
  local playback = input.play { { at = 1, type = "press", key = "a" }, { at = 1, type = "press", key = "b" } }
  input.press("a"):connect(function() playback:kill() end)
  eq(rt.wait(playback), false)
  eq(keys(), "a")
end

function case.playback_can_be_finished()
  local keys = record(input.press())
  input.play({ { at = 5, type = "press", key = "a" }, { at = 9, type = "press", key = "b" } }):finish()
  eq(keys(), "a, b")
end

function case.waits_work_in_races_timeouts_and_skips()
  input.play { { at = 0.5, type = "click", x = 1, y = 2 }, { at = 2, type = "press", key = "a" } }
  eq(joined(rt.wait(rt.race { input.press(), input.click() })), "2 1 2 left")
  eq(joined(rt.wait(rt.timeout(1, input.press "a"))), "false")
  eq(joined(rt.wait(rt.timeout(1, input.press "a"))), "true a")

  local scene, answer = rt.scope(), nil
  scene:spawn(function() answer = rt.wait(rt.skippable(input.press(), "skipped")) end)
  eq(scene:skip(), true)
  eq(answer, "skipped")
end

function case.lost_waits_leave_nothing_behind()
  local function heap_after_rounds()
    for _ = 1, 2000 do rt.wait(rt.race { input.press "a", input.click(), input.double_tap(), rt.next_frame }) end
    collectgarbage()
    collectgarbage()
    return rt.stats().bytes
  end
  local before = heap_after_rounds()
  local growth = heap_after_rounds() - before
  assert(growth < 16000, growth .. " bytes more after 6,000 lost waits")
end

function case.an_idle_library_runs_nothing()
  rt.wait(input.play { { at = 0.1, type = "tap" }, { at = 0.2, type = "tap" } })
  rt.wait()
  eq(#rt.tasks { services = true }, #rt.tasks())
  local resumes = rt.stats().resumes
  rt.wait(10)
  eq(rt.stats().resumes - resumes, 1)
end

function case.moves_wheels_text_and_axes()
  local moves, wheels, texts = record(input.move()), record(input.wheel()), record(input.text())
  local axes, sideways = record(input.axis()), record(input.axis "x")
  eq(joined(input.value "x", input.position()), "0 0 0")
  rt.wait(input.play {
    { at = 0, type = "move", x = 3, y = 4 }, { at = 0, type = "wheel", dy = -1 }, { at = 0, type = "text", text = "é" },
    { at = 1, type = "axis", axis = "x", value = 0.5 }, { at = 1, type = "axis", axis = 2, value = -1 },
    { at = 1, type = "click" },
  })
  eq(joined(moves(), "/", wheels(), "/", texts(), "/", axes(), "/", sideways()), "3 4 / 0 -1 / é / x 0.5, 2 -1 / x 0.5")
  eq(joined(input.value "x", input.value(2), input.position()), "0.5 -1 3 4")
  input.feed { type = "tap", x = 7, y = 8 }
  input.feed { type = "press", key = "a", x = 1 }
  eq(joined(input.position()), "7 8")
end

function case.reset_lets_go_of_everything_oldest_first()
  for _, event in ipairs {
    { type = "key_down", key = "w" }, { type = "button_down", x = 3, y = 4 }, { type = "axis", axis = "x", value = 1 },
    { type = "touch_down", finger = 5 }, { type = "key_down", key = "a" }, { type = "press", key = "s" },
    { type = "axis", axis = "y", value = 0 }, { type = "key_down", key = "w" },
  } do input.feed(event) end
  local events, releases, double_taps = input.event():listen(), record(input.release()), record(input.double_tap())
  input.reset()
  input.reset()
  local types = {}
  while #events > 0 do types[#types + 1] = events:recv().type end
  eq(table.concat(types, " "), "key_up button_up axis touch_up key_up")
  eq(joined(releases(), input.is_down "w", input.value "x", input.position()), "w, a false 0 3 4")
  input.feed { type = "tap" }
  eq(double_taps(), "")
  input.feed { type = "tap", x = 1 }
  eq(double_taps(), "1 0")
end

function case.the_newest_capture_wins_until_it_or_its_owner_or_its_scope_ends()
  local heard, scopes = {}, {}
  for _, name in ipairs { "game", "menu", "dialog" } do
    scopes[name] = rt.scope()
    scopes[name]:connect(input.text(), function() heard[#heard + 1] = name end)
  end
  local function audience()
    heard = {}
    input.feed { type = "text", text = "a" }
    return table.concat(heard, " ")
  end
  local owner = rt.spawn(function() input.capture(scopes.menu); rt.wait(math.huge) end)
  eq(audience(), "menu")
  local older, newer = input.capture(scopes.game), input.capture(scopes.dialog)
  older:kill()
  eq(audience(), "dialog")
  scopes.dialog:kill()
  eq(joined(newer:status(), input.capture(scopes.dialog):status(), audience()), "cancelled cancelled menu")
  owner:kill()
  eq(audience(), "game menu")
end

function case.a_capture_hides_what_is_held_and_the_event_that_ends_it()
  local menu, any_key, events = rt.scope(), record(input.press()), record(input.event())
  local function ask() return joined(input.is_down "w", input.value "x", (input.double_tapped())) end
  input.capture(menu)
  input.feed { type = "key_down", key = "w" }
  input.feed { type = "axis", axis = "x", value = 1 }
  double_tap()
  eq(ask(), "false 0 false")
  eq(rt.wait(menu:spawn(ask)), "true 1 true")
  menu:connect(input.press "escape", function() menu:kill() end)
  input.feed { type = "press", key = "escape" }
  eq(joined(ask(), any_key() .. events() == ""), "true 1 false true")
end

function case.a_double_tap_may_have_to_be_near()
  local double_taps = record(input.double_tap())
  input.configure { double_tap_distance = 5 }
  double_tap(3, 5)
  eq(double_taps(), "")
  input.feed { type = "tap", x = 6, y = 9 }
  input.configure { double_tap_distance = false }
  double_tap(900, 0)
  eq(double_taps(), "6 9, 900 0")
end

function case.a_tap_and_then_a_pinch_is_no_double_tap()
  local double_taps = record(input.double_tap())
  local function touch(how, finger) input.feed { type = "touch_" .. how, finger = finger, x = finger } end
  input.feed { type = "tap" }
  touch("down", 1); touch("down", 2); touch("up", 2); touch("up", 1)
  input.feed { type = "tap" }
  touch("down", 3)
  touch("up", 4)
  eq(double_taps(), "")
  touch("up", 3)
  eq(joined(double_taps(), input.double_tapped()), "3 0 true 3 0")
  input.feed { type = "tap" }
  touch("down", 1)
  input.reset()
  eq(double_taps(), "3 0")
end

function case.on_down_a_double_tap_counts_before_the_finger_comes_up()
  local double_taps = record(input.double_tap())
  input.configure { double_tap_on = "down" }
  input.feed { type = "tap" }
  input.feed { type = "touch_down", x = 2 }
  eq(double_taps(), "2 0")
end

function case.an_event_is_heard_only_by_those_who_were_listening_when_it_was_fed()
  local heard, opener = {}, nil
  local function hear(who) heard[#heard + 1] = who end
  opener = input.press("start"):connect(function()
    opener:kill()
    input.press():connect(function(key) hear("connection " .. key) end)
    input.release("start"):connect(function() hear "release" end)
    rt.spawn(function() hear("wait " .. rt.wait(input.press())) end)
    rt.spawn(function() hear("race " .. select(2, rt.wait(rt.race { input.press(), 9 }))) end)
    local keys = input.press():listen()
    rt.spawn(function() hear("listener " .. keys:recv()) end)
  end)
  input.feed { type = "press", key = "start" }
  rt.wait(0.1)
  eq(table.concat(heard, ", "), "")
  input.feed { type = "press", key = "down" }
  rt.wait(0.1)
  table.sort(heard)
  eq(table.concat(heard, ", "), "connection down, listener down, race down, wait down")
end

function case.a_paused_menu_does_not_hear_the_press_that_resumes_it()
  local menu, game, heard = rt.scope(), rt.scope(), {}
  local page, hold = menu:scope(), nil
  input.press("start"):connect(function()
    menu:resume()
    if hold then hold:kill() end
    page:set_time_scale(2)
    game:hold():kill()
    input.feed { type = "text", text = "a" }
  end)
  for _, signal in ipairs { input.press "start", input.press(), input.release(), input.text() } do
    page:connect(signal, function(what) heard[#heard + 1] = what end)
  end
  game:connect(input.press(), function() heard[#heard + 1] = "game" end)
  local function press_start()
    heard = {}
    input.feed { type = "press", key = "start" }
    return table.concat(heard, " ")
  end
  menu:pause()
  eq(press_start(), "a game")
  hold = menu:hold()
  eq(press_start(), "a game")
  eq(press_start(), "a start start game start")
end

function case.bad_input_is_refused_at_the_callers_line()
  refused("a text event needs its text", input.feed, { type = "text" })
  refused("text must be a string", input.feed, { type = "text", text = 1 })
  refused("an axis event needs a value", input.feed, { type = "axis", axis = "x" })
  refused("dy must be a finite number", input.feed, { type = "wheel", dy = math.huge })
  refused("input.value: expected a string", input.value, nil)
  refused("input.capture: expected a scope", input.capture, rt.current())
  refused("double_tap_distance must be", input.configure, { double_tap_distance = -1 })
  refused('double_tap_on must be "down" or "up"', input.configure, { double_tap_on = true })
  refused("expected an event", input.feed, "click")
  refused('unknown type "clik" (known: key_down,', input.feed, { type = "clik" })
  refused("unknown type nil", input.feed, {})
  refused("needs a key", input.feed, { type = "key_down" })
  refused("button must be a string or an integer, got a table", input.feed, { type = "click", button = {} })
  refused("x must be a finite number", input.feed, { type = "tap", x = 0 / 0 })
  refused("expected a list", input.play, { at = 1, type = "tap" })
  refused("event 2: at must be", input.play, { { at = 0, type = "tap" }, { at = -1, type = "tap" } })
  refused("event 1: at must be", input.play, { { type = "tap" } })
  refused("input.press: expected a string", input.press, 1.5)
  refused("input.click: expected a string", input.click, true)
  refused("input.is_down: expected a string", input.is_down, nil)
  refused("known: double_tap_window", input.configure, { window = 1 })
  refused("double_tap_window must be seconds", input.configure, { double_tap_window = -1 })
  eq(rt.wait(rt.timeout(1, input.event())), false)
end

assert(case[...], "no such case")()
rt.quit(0)
