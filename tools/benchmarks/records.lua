-- records.lua SEED COUNT: makes records, writes them as text, parses that, and sorts and sums what it has read.
local seed, count = tonumber(arg[1]), tonumber(arg[2])
math.randomseed(seed)

local function word()
  local letters = {}
  for i = 1, math.random(2, 7) do letters[i] = string.char(math.random(97, 104)) end
  return table.concat(letters)
end

local function encode(value, out)
  if type(value) ~= "table" then
    out[#out + 1] = type(value) == "string" and '"' .. value .. '"' or tostring(value)
    return out
  end
  out[#out + 1] = "{"
  for key, item in pairs(value) do
    encode(key, out)
    out[#out + 1] = "="
    encode(item, out)
    out[#out + 1] = ","
  end
  out[#out + 1] = "}"
  return out
end

local function decode(text, at)
  local first = text:sub(at, at)
  if first == '"' then return text:match('^"([^"]*)"()', at) end
  if first ~= "{" then
    local digits, after = text:match("^(%d+)()", at)
    return tonumber(digits), after
  end
  local found, key = {}, nil
  at = at + 1
  while text:byte(at) ~= 125 do
    key, at = decode(text, at)
    found[key], at = decode(text, at + 1)
    at = at + 1
  end
  return found, at + 1
end

local Tally = {}
Tally.__index = Tally
function Tally:add(key, amount) self.sums[key] = (self.sums[key] or 0) + amount end

local tally = setmetatable({ sums = {} }, Tally)
for _ = 1, count // 200 do
  local records = {}
  for i = 1, 200 do records[i] = { name = word(), price = math.random(1000), tags = { word(), word() } } end
  records = decode(table.concat(encode(records, {})), 1)
  table.sort(records, function(a, b) return a.name < b.name or a.name == b.name and a.price < b.price end)
  for _, record in ipairs(records) do
    for _, tag in ipairs(record.tags) do tally:add(tag:sub(1, 2):upper(), record.price) end
  end
end
print(tally.sums.AB)
