-- Records changes of availability, each under a revision of its own.
--
-- KEYS: a sorted set of item ids, scored 2 * revision + available.
-- ARGV: the cap on its size, then pairs of an item id and 1 or 0.
-- Returns 0, changing nothing, if the cap would be passed.

local stock, cap = KEYS[1], tonumber(ARGV[1])

local size = redis.call('ZCARD', stock)
for i = 2, #ARGV, 2 do
  if not redis.call('ZSCORE', stock, ARGV[i]) then
    size = size + 1
  end
end
if size > cap then
  return 0
end

-- Revisions follow the clock, so they still rise after Redis has lost its latest writes.
local clock = redis.call('TIME')
local newest = tonumber(redis.call('ZRANGE', stock, -1, -1, 'WITHSCORES')[2] or 0)
local revision = math.max(tonumber(clock[1]) * 1000000 + tonumber(clock[2]), math.floor(newest / 2))
for i = 2, #ARGV, 2 do
  revision = revision + 1
  -- A full Redis allows ZREM, and then the rest of the script: items still sell out.
  redis.call('ZREM', stock, ARGV[i])
  redis.call('ZADD', stock, string.format('%.0f', 2 * revision + tonumber(ARGV[i + 1])), ARGV[i])
end
return 1
