local rt, same = ...

local level = rt.scope { name = "level" }
local enemy, menu = level:scope(), level:scope { unscaled = true }
for _, scope in ipairs { enemy, menu, rt.group "crowd", rt.service "audio" } do
  scope:spawn({ key = "plan" }, rt.wait, 9)
  scope:spawn({ key = "plan" }, rt.wait, 0.05)
end
enemy:set_time_scale(2)
do
  local _ <close> = enemy:hold()
  local _ <close> = level:hold(0.5)
  rt.wait()
end
for _ = 1, 70 do enemy:after(0.02, type, 1) end
for _ = 1, 10 do rt.scope():scope() end
same(#rt.tasks() > 70 and #rt.dump { services = true } > 0, true)
rt.wait(level)
same(level:count(), 0)
rt.kill_all()
