-- The Redis store's operations, each of which Redis runs atomically.
-- ARGV is the operation's name, a session's key as the JSON [user, id], then the operation's own.

local BY_AGE = 'agent:by-age'
-- A lease that ran out still holds until another takes it. This clears those of dead processes.
local FORGET_LEASE_MS = 24 * 60 * 60 * 1000

local key = ARGV[2]
local session, lease = 'agent:session:' .. key, 'agent:lease:' .. key

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function leased(of)
  return tonumber(redis.call('HGET', 'agent:lease:' .. of, 'ends') or 0) >= now()
end

local function extend(milliseconds)
  redis.call('HSET', lease, 'ends', now() + milliseconds)
  redis.call('PEXPIRE', lease, milliseconds + FORGET_LEASE_MS)
end

local function refusal(token)
  local held = redis.call('HMGET', lease, 'token', 'cancelled')
  if held[1] ~= token then return 'lost' end
  if held[2] then return 'cancelled' end
end

-- A user's index, and the session's entry in it: text that sorts by time, then by id.
local function entry(of, updated_at)
  local pair = cjson.decode(of)
  return 'agent:user:' .. pair[1], string.format('%016.0f ', tonumber(updated_at)) .. pair[2]
end

local function unlist(of)
  local updated_at = redis.call('ZSCORE', BY_AGE, of)
  if updated_at then redis.call('ZREM', entry(of, updated_at)) end
end

local function list(updated_at)
  unlist(key)
  local index, text = entry(key, updated_at)
  redis.call('ZADD', index, 0, text)
  redis.call('ZADD', BY_AGE, updated_at, key)
end

local function erase(of)
  unlist(of)
  redis.call('ZREM', BY_AGE, of)
  if not leased(of) then redis.call('DEL', 'agent:lease:' .. of) end
  return redis.call('UNLINK', 'agent:session:' .. of)
end

local operations = {}

function operations.acquire(token, milliseconds)
  if redis.call('HGET', lease, 'token') ~= token then -- else this is a second try
    if leased(key) then return false end
    redis.call('HSET', lease, 'token', token)
    redis.call('HDEL', lease, 'cancelled')
    extend(milliseconds)
  end
  return { redis.call('HGET', session, 'head') }
end

function operations.renew(token, milliseconds)
  local refused = refusal(token)
  if not refused and redis.call('HGET', lease, 'ends') - now() < milliseconds * 0.8 then
    extend(milliseconds)
  end
  return refused
end

function operations.term()
  return { tonumber(redis.call('HGET', lease, 'ends') or 0), now() }
end

-- After these arguments come the names to drop, then each name to put with its data.
function operations.commit(token, head, updated_at, release, drops)
  local refused = refusal(token)
  if refused then return refused end
  -- A full Redis refuses a script only at its first write, and only if that adds data.
  redis.call('HSET', session, 'head', head)
  for i = 8, 7 + drops do redis.call('HDEL', session, 'part:' .. ARGV[i]) end
  for i = 8 + drops, #ARGV, 2 do redis.call('HSET', session, 'part:' .. ARGV[i], ARGV[i + 1]) end
  list(updated_at)
  if release == '1' then redis.call('DEL', lease) end
end

function operations.release(token)
  if redis.call('HGET', lease, 'token') == token then redis.call('DEL', lease) end
end

function operations.cancel()
  if not leased(key) then return 0 end
  redis.call('HSET', lease, 'cancelled', 1)
  return 1
end

-- An empty text is no value.
function operations.swap(old, new, updated_at)
  if (redis.call('HGET', session, 'head') or '') ~= old then return 0 end
  if new == '' then return erase(key) end
  -- Unlisting first is a write that adds nothing, so a full Redis still lets a value shrink.
  if #new < #old then unlist(key) end
  redis.call('HSET', session, 'head', new)
  list(updated_at)
  return 1
end

function operations.delete()
  return erase(key) + operations.cancel()
end

function operations.expire(before, limit)
  local erased, skipped = 0, 0
  while erased < tonumber(limit) do
    local of = redis.call('ZRANGEBYSCORE', BY_AGE, '-inf', '(' .. before, 'LIMIT', skipped, 1)[1]
    if not of then break end
    if leased(of) then
      skipped = skipped + 1
    else
      erase(of)
      erased = erased + 1
    end
  end
  return erased
end

return operations[ARGV[1]](unpack(ARGV, 3, 7))
