-- Reload the page at any point, even after an edit: the quest goes
-- on from the same wait, with the time that it had left. It is
-- ordinary code. The last lines save the whole game.
local rt = require "corort"
local input = require "corort.input"
local save = require "corort.save"
local canvas = require "canvas"
local storage = require "storage"

local words = canvas.text { x = 320, y = 110, size = 22 }
local purse = canvas.text { x = 320, y = 310, color = "#fcd34d" }

local function click()
  rt.wait(rt.race { input.click(), input.press "space" })
end

local function say(text)
  words.text = text .. " (click)"
  click()
end

local function hunt()
  local rats = {}
  for i = 1, 5 do
    rats[i] = canvas.circle { x = 110 + i * 70, y = 200, r = 14, color = "#f9a8d4" }
    rt.tween(rats[i], 0.2 + i / 30, { y = 216 }, { yoyo = true, loops = math.huge })
  end
  for left = #rats, 1, -1 do
    words.text = "Click to chase them out: " .. left .. " to go."
    click()
    rats[left]:remove()
  end
end

local quest = rt.spawn({ name = "quest" }, function()
  local gold = 0
  while true do
    purse.text = gold .. " gold"
    say "Rats in my cellar! You have 30 seconds."
    local chase = rt.spawn({ name = "hunt" }, hunt)
    local in_time = rt.wait(rt.timeout(30, chase))
    chase:kill()
    if in_time then
      gold = gold + 10
      say "Bless you. Here are 10 gold."
    else
      say "Too slow!"
    end
  end
end)

local KEY = "playground quest"
rt.spawn({ name = "autosave" }, function()
  if storage.get "quest" then
    -- A call that cannot follow an edit finishes in the old code.
    save.load(storage.get "quest", { key = KEY, old_code = storage.old_code })
  end
  while true do
    local how, bytes = save.write { key = KEY }
    -- If an error has ended the quest, the last good save stays.
    if not quest:is_active() then break end
    if how == "saved" then storage.set("quest", bytes) end
    if how == "loaded" then print("Welcome back. " .. words.text) end
    rt.wait(rt.race { rt.seconds(1), input.click(), input.press "space" })
  end
end)
