std = "lua54"
max_line_length = 120
exclude_files = { "build*/**" }

-- Annotations declare functions without bodies.
files["scripts/annotations"] = { unused_args = false, unused = false }
files["examples/engine/game"] = { read_globals = { "find_body", "vec2" } }
-- Each of these scripts has an _ENV of its own.
files["examples/engine/game/entities"] = { allow_defined_top = true, globals = { "self" } }
files["examples/lighthouse/spec"] = { std = "+busted" }
files["src/parts/live"] = { ignore = { "211/_ENV" } }
files["src/parts/savegame"] = { ignore = { "211/_ENV" } }
