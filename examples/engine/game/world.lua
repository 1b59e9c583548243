-- What the scripts share. Each entity has globals of its own, but there is only one of each module.
local rt = require "corort"

return {
  deliveries = {}, -- Each has a body and the place where it came to rest.
  ordered = rt.signal { name = "ordered" },
  gate_wanted = rt.signal { name = "gate wanted" },
  gate_open = rt.signal { name = "gate open" },
  landed = rt.signal { name = "landed" },
  delivered = rt.signal { name = "delivered" },
}
