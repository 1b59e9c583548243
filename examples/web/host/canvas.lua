-- Shapes on the page's canvas. A shape is a table that is drawn in every frame, so to move one is to change or tween
-- its fields. Like a task, it belongs to whoever made it, and goes when that is killed.
local rt = require "corort"
local page = require "page"

local canvas = { width = 640, height = 360 }

---@class playground.Shape
---@field kind integer? As paint.c numbers them. It is nil once the shape is gone.
---@field life corort.Handle
---@field x number
---@field y number
---@field alpha number
local Shape = {}
Shape.__index = Shape

function Shape:remove() self.life:kill() end
Shape.__close = Shape.remove

---@type playground.Shape[]
local shapes = {}

-- The tree and the timeline leave out what has this name.
local NAMED = { name = "canvas shape" }
local never = rt.signal(NAMED)
local function nothing() end

---A connection has an owner, and costs a frame nothing.
---@param shape playground.Shape
local function show(shape)
  never:connect(nothing):on_end(function() shape.kind = nil end)
  shapes[#shapes + 1] = shape
end

---@param name string
---@param kind integer
---@return fun(shape: table): playground.Shape
local function maker(name, kind)
  return function(shape)
    if type(shape) ~= "table" then error(("canvas.%s takes a table, not a %s"):format(name, type(shape)), 2) end
    if getmetatable(shape) then error(("canvas.%s takes a new, plain table"):format(name), 2) end
    shape.kind, shape.x, shape.y, shape.alpha = kind, shape.x or 0, shape.y or 0, shape.alpha or 1
    -- A reload keeps the tasks that both versions of a top level start, begins the new ones and kills the rest. Being
    -- shown by a task, shapes come and go with their lines in the same way.
    shape.life = rt.spawn(NAMED, function() show(shape) end)
    return setmetatable(shape, Shape)
  end
end

for kind, name in ipairs { "circle", "rect", "line", "text" } do canvas[name] = maker(name, kind) end

function canvas.paint() page.paint(shapes) end

return canvas
