-- Appends live changes to their log, each in place of any earlier one with its key.
--
-- KEYS: the log. It is one sorted set, so that it also works while a Cluster migrates its slot:
--   a change is scored by its revision, so that a worker reads only what is new to it;
--   its key is scored by minus that revision, so that the next change finds the one to replace.
-- ARGV: the cap on changes; 1 to skip keys that are there already; then pairs of key and change.
-- Returns 0, changing nothing, if the cap would be passed.

local log, cap, only_new = KEYS[1], tonumber(ARGV[1]), ARGV[2] == '1'

local size = math.floor(redis.call('ZCARD', log) / 2)
if size + #ARGV / 2 > cap then
  for i = 3, #ARGV, 2 do
    size = size + (redis.call('ZSCORE', log, ARGV[i]) and 0 or 1)
  end
  if size > cap then
    return 0
  end
end

-- Revisions follow the clock, so they still rise after Redis has lost its latest writes.
local clock = redis.call('TIME')
local newest = tonumber(redis.call('ZRANGE', log, -1, -1, 'WITHSCORES')[2] or 0)
local revision = math.max(tonumber(clock[1]) * 1000000 + tonumber(clock[2]), newest)

-- A full Redis allows a script that began with a removal, so items still sell out.
redis.call('ZREM', log, '')
for i = 3, #ARGV, 2 do
  local earlier = redis.call('ZSCORE', log, ARGV[i])
  if not (earlier and only_new) then
    if earlier then
      local score = string.format('%.0f', -tonumber(earlier))
      redis.call('ZREM', log, redis.call('ZRANGEBYSCORE', log, score, score)[1] or '')
    end
    revision = revision + 1
    local score = string.format('%.0f', revision)
    redis.call('ZADD', log, '-' .. score, ARGV[i], score, ARGV[i + 1])
  end
end
return 1
