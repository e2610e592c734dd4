-- Sends a file of NUL-separated requests in turn, and prints its counts as one line of JSON.
local requests, at, lap, placeholder = {}, 0, nil, nil
fallbacks = 0

function init(args)
  for request in io.open(args[1], "rb"):read("*a"):gmatch("%Z+") do
    requests[#requests + 1] = request
  end
  placeholder, lap = args[2], tonumber(args[3])
end

function request()
  if at == #requests then at, lap = 0, lap + 1 end
  at = at + 1
  return (requests[at]:gsub(placeholder, string.format("%0" .. #placeholder .. "d", lap)))
end

function response(status, headers, body)
  if body:find('"source":"popular"', 1, true) then fallbacks = fallbacks + 1 end
end

local worker
function setup(thread) worker = thread end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "median_ms": %f, "failed": %d, "fallbacks": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    worker:get("fallbacks")))
end
