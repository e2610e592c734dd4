#!lua flags=allow-oom
-- The record of what has been exported. It works on a full Redis, for which exporting is the cure.
--
-- KEYS: a hash of the current run's name, each bucket's cursor, and files not yet given their name.
-- ARGV: 'begin' and the run's name; or 'commit', the run's name, and fields and values to set.

local state, step, run = KEYS[1], ARGV[1], ARGV[2]

if step == 'begin' then
  -- From here on no earlier run can commit, not even by a command still on its way.
  redis.call('HSET', state, 'run', run)
  return redis.call('HGETALL', state)
end

if redis.call('HGET', state, 'run') ~= run then
  return 0
end
redis.call('HSET', state, unpack(ARGV, 3))
return 1
