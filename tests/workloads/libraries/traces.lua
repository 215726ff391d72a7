-- SECONDS CASE...: each case runs for that long. The case "off" turns the compiler off for the rest.
-- With 0 seconds each runs until it is compiled, and then once more between work_begins and work_ends.
local ffi = require("ffi")
ffi.cdef("int called_by_ffi(int); void work_begins(void); void work_ends(void);")

local cases = {}

function cases.arithmetic(rounds)
  local sum = 0
  for i = 1, rounds do sum = sum + i % 7 + math.floor(i / 3) + math.sin(i) end
  return sum
end

-- More values than there are registers, so the trace has a large frame.
local names = {}
for i = 1, 40 do names[i] = "v" .. i end
local steps = {}
for i = 1, 40 do steps[i] = ("v%d = v%d * 0.5 + i"):format(i, i % 40 + 1) end
local list = table.concat(names, ", ")
cases.spills = assert(loadstring(("local %s = %s; for i = 1, ... do %s; v1 = v1 + math.sin(i) end return %s"):format(
  list, ("1, "):rep(39) .. "1", table.concat(steps, "; "), list)))

function cases.strings(rounds)
  local kept = {}
  for i = 1, rounds do kept[i % 64] = { tostring(i) .. "x", i } end
end

-- string.gsub is not compiled, so the trace is left in every round.
function cases.exits(rounds)
  for i = 1, rounds do
    if i % 3 == 0 then string.gsub("a", "a", "b") end
  end
end

function cases.coroutines(rounds)
  local resume = coroutine.wrap(function()
    while true do coroutine.yield(cases.arithmetic(3)) end
  end)
  for _ = 1, rounds / 4 do resume() end
end

function cases.ffi(rounds)
  for _ = 1, rounds do ffi.C.called_by_ffi(rounds / 10) end
end

function cases.callback(rounds)
  call_back(function() cases.spills(rounds) end)
end

function cases.recompile(rounds)
  jit.flush()
  cases.strings(rounds)
end

local seconds = tonumber((...))
for _, name in ipairs({ select(2, ...) }) do
  if name == "off" then
    jit.off()
    jit.flush()
  elseif seconds == 0 then
    cases[name](500)
    ffi.C.work_begins()
    cases[name](8)
    ffi.C.work_ends()
  else
    local stop = os.clock() + seconds
    repeat cases[name](2000) until os.clock() >= stop
  end
end
