-- Runs a list of { name=, body= } and prints the failures.
local suite = {}

-- CORORT_TEST_EXCEPT may name a file of cases to leave out. Each line is how a name starts, or a comment.
local function is_left_out(name)
  local path = os.getenv "CORORT_TEST_EXCEPT"
  if not path then return false end
  for start in io.lines(path) do
    if name:sub(1, #start) == start then return true end
  end
  return false
end

-- Returns true if at least one case matched the filter and none failed.
function suite.run(cases, filter, describe_error)
  local ran, failed = 0, 0
  for _, case in ipairs(cases) do
    if case.name:find(filter or "", 1, true) and not is_left_out(case.name) then
      ran = ran + 1
      local ok, problem = xpcall(case.body, describe_error)
      if not ok then
        failed = failed + 1
        print(("FAILED: %s\n    %s"):format(case.name, (problem:gsub("\n", "\n    "))))
        io.stdout:flush()
      end
    end
  end
  print(("%d of %d cases passed"):format(ran - failed, ran))
  return ran > 0 and failed == 0
end

return suite
