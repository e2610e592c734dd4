-- Applies a batch of reads, appends and deletions to the sessions of one bucket.
--
-- KEYS: the log, its drop count, then the keys to which the operations point by position.
-- ARGV: the operations as JSON; a session's lifetime and cap; an event id's lifetime; the log's cap.
-- Returns a JSON list with one result for each operation.
--
-- A session is a list of records, oldest first. A record is the text [microseconds,item,type].

local log, dropped = KEYS[1], KEYS[2]
local operations = cjson.decode(ARGV[1])
local session_ttl, session_cap, mark_ttl, log_cap = ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]

local clock = redis.call('TIME')
local now = tonumber(clock[1]) * 1000000 + tonumber(clock[2])
local logged = false

local function time_of(record)
  return record and tonumber(string.match(record, '^%[(%d+)')) or 0
end

local function add_to_log(session_id, record)
  redis.call('XADD', log, '*', 's', session_id, 'e', record)
  logged = true
end

-- Goes after every record that is not later, so ties keep their order of arrival.
local function insert_late(key, record, time)
  local records = redis.call('LRANGE', key, 0, -1)
  local next = #records
  while next > 1 and time_of(records[next - 1]) > time do
    next = next - 1
  end
  redis.call('LINSERT', key, 'BEFORE', records[next], record)
end

local function append(operation)
  local key, stored = KEYS[operation.key], {}
  local latest = time_of(redis.call('LINDEX', key, -1))
  for i, event in ipairs(operation.events) do
    local mark = event.mark and KEYS[event.mark]
    if mark and redis.call('EXISTS', mark) == 1 then
      stored[i] = 'false'
    else
      -- An untimed event gets a time that puts it last. Sorting the log by time then gives the
      -- order of the session.
      local time = event.time or math.max(now, latest)
      local record = string.format('[%.0f,', time) .. event.rest
      -- A full Redis refuses only a script's first write, so an event is never half stored.
      add_to_log(operation.id, record)
      if time >= latest then
        redis.call('RPUSH', key, record)
        latest = time
      else
        insert_late(key, record, time)
      end
      if mark then
        redis.call('SET', mark, 1, 'EX', mark_ttl)
      end
      redis.call('LTRIM', key, -session_cap, -1)
      redis.call('EXPIRE', key, session_ttl)
      stored[i] = 'true'
    end
  end
  return table.concat(stored, ',')
end

-- An empty record tells the export to leave out what came before it.
local function forget(operation)
  redis.call('DEL', KEYS[operation.key])
  add_to_log(operation.id, '')
end

local function apply(operation)
  local stored, history = '', ''
  if operation.forget then
    forget(operation)
  elseif operation.events then
    stored = append(operation)
  end
  if operation.read then
    history = table.concat(redis.call('LRANGE', KEYS[operation.key], 0, -1), ',')
  end
  return '[[' .. stored .. '],[' .. history .. ']]'
end

-- Deletions come last: a full Redis allows DEL, and after it would allow the appends too.
local results = {}
for _, deletions in ipairs({false, true}) do
  for i, operation in ipairs(operations) do
    if (operation.forget or false) == deletions then
      local ok, result = pcall(apply, operation)
      results[i] = ok and result or cjson.encode(result.err or tostring(result))
    end
  end
end

if logged then
  local lost = redis.call('XTRIM', log, 'MAXLEN', log_cap)
  if lost > 0 then
    redis.call('INCRBY', dropped, lost)
  end
end
return '[' .. table.concat(results, ',') .. ']'
