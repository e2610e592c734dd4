-- Brings one bucket's index up to date, by a page at most, and deletes the sessions that are named.
--
-- KEYS: the log, the index, the index's cursor, then the sessions to delete.
-- ARGV: the ids of those sessions.
-- Returns 1 if it must be called again, because the index is still behind the log.
--
-- The index is a sorted set of the sessions that have events in the log, each scored by the
-- millisecond of its latest entry. Only those sessions need their deletion logged.

local PAGE = 1000
local log, index, cursor = KEYS[1], KEYS[2], KEYS[3]

local function milliseconds(entry)
  return string.match(entry[1], '^%d+')
end

-- A full Redis judges a script by its first write. It allows DEL, so visitors are still forgotten.
-- It refuses SET, which is how a worker that deletes nothing learns that Redis is full.
if #ARGV > 0 then
  redis.call('DEL', unpack(KEYS, 4))
end
redis.call('SET', cursor, '0-0', 'NX')

local page = redis.call('XRANGE', log, '(' .. redis.call('GET', cursor), '+', 'COUNT', PAGE)
if #page > 0 then
  local scored = {}
  for i, entry in ipairs(page) do
    local session_id, record = entry[2][2], entry[2][4]
    scored[2 * i - 1] = record == '' and '0' or milliseconds(entry)
    scored[2 * i] = session_id
  end
  redis.call('ZADD', index, unpack(scored))
  redis.call('SET', cursor, page[#page][1])
end
if #page == PAGE then
  return 1
end

local oldest = redis.call('XRANGE', log, '-', '+', 'COUNT', 1)[1]
local first_logged = oldest and milliseconds(oldest)
for _, session_id in ipairs(ARGV) do
  local score = redis.call('ZSCORE', index, session_id)
  if score then
    if oldest and tonumber(score) >= tonumber(first_logged) then
      -- An empty record tells the export to leave out what came before it.
      redis.call('XADD', log, '*', 's', session_id, 'e', '')
    end
    redis.call('ZADD', index, 0, session_id)
  end
end

-- Drop the sessions that were deleted, or whose events have left the log.
local stale = redis.call('ZCOUNT', index, '-inf', oldest and '(' .. first_logged or '+inf')
if stale > 0 then
  redis.call('ZREMRANGEBYRANK', index, 0, math.min(stale, PAGE) - 1)
end
return (#ARGV == 0 and stale > PAGE) and 1 or 0
