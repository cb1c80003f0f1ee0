-- For wrk: requests the paths in a file, round-robin.
-- The second argument is the mean delay per connection, in milliseconds.
local requests, index, mean_delay = {}, 0, 0

function init(arguments)
  for path in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("GET", path)
  end
  mean_delay = tonumber(arguments[2])
  if mean_delay == 0 then
    delay = nil
  end
end

function request()
  index = index % #requests + 1
  return requests[index]
end

function delay()
  return math.floor(2 * mean_delay * math.random() + 0.5)
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  local line = '{"requests": %d, "seconds": %f, "failed": %d, "p99": %f}'
  print(line:format(summary.requests, summary.duration / 1e6, failed, latency:percentile(99) / 1e6))
end
