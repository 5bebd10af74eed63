-- The Redis store's operations, each of which Redis runs atomically.
-- ARGV is the operation's name, a session's key as the JSON [user, id], then the operation's own.

local BY_AGE = 'agent:by-age'
-- A lease that ran out still holds until another takes it. This clears those of dead processes.
local FORGET_LEASE_MS = 24 * 60 * 60 * 1000
-- The score of each label's entries. With the empty one, a session's status is in doubt.
local LABELS = { [''] = 0, idle = 1, paused = 1 }
local OUTDATED = '!' -- sorts below every entry
local NEWEST = 31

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

-- A session's user, and its entry in their lists: text that sorts by time, then by id.
local function entry(of, updated_at)
  local pair = cjson.decode(of)
  return pair[1], string.format('%016.0f ', tonumber(updated_at)) .. pair[2]
end

-- Each entry of a user's whole list is also in that of one label.
local function all(user) return 'agent:user:' .. user end
local function labelled(user, label) return 'agent:label:' .. label .. ':' .. user end
local function has_labels(user) return not user:find('\31', 1, true) end -- only sessions do

local function file(user, text, label)
  for other, score in pairs(LABELS) do
    if other == label then
      redis.call('ZADD', labelled(user, other), score, text)
    else
      redis.call('ZREM', labelled(user, other), text)
    end
  end
end

-- An older server writes only the whole list. Look for its entries before others bury them.
local function notice_older_servers(user)
  local known = {}
  for label in pairs(LABELS) do
    for _, text in ipairs(redis.call('ZREVRANGE', labelled(user, label), 0, NEWEST)) do
      known[text] = true
    end
  end
  for _, text in ipairs(redis.call('ZREVRANGE', all(user), 0, NEWEST)) do
    if not known[text] then
      -- The first write adds nothing, so that a full Redis allows the second.
      redis.call('ZREM', labelled(user, ''), OUTDATED)
      return redis.call('ZADD', labelled(user, ''), 0, OUTDATED)
    end
  end
end

-- If one has written, drop the entries that it replaced, and put its own in doubt.
local function catch_up(user)
  notice_older_servers(user)
  local doubtful, count = labelled(user, ''), 0
  for label in pairs(LABELS) do count = count + redis.call('ZCARD', labelled(user, label)) end
  if count == redis.call('ZCARD', all(user)) and not redis.call('ZSCORE', doubtful, OUTDATED) then
    return
  end
  redis.call('UNLINK', doubtful)
  local idle, paused = labelled(user, 'idle'), labelled(user, 'paused')
  for _, name in ipairs({ idle, paused }) do redis.call('ZINTERSTORE', name, 2, name, all(user)) end
  redis.call('ZUNIONSTORE', doubtful, 3, all(user), idle, paused)
  redis.call('ZREMRANGEBYSCORE', doubtful, 1, '+inf')
end

local function unlist(of)
  local updated_at = redis.call('ZSCORE', BY_AGE, of)
  if not updated_at then return end
  local user, text = entry(of, updated_at)
  redis.call('ZREM', all(user), text)
  if has_labels(user) then file(user, text, nil) end
  if redis.call('EXISTS', all(user)) == 0 then -- with whatever an older server left
    for label in pairs(LABELS) do redis.call('UNLINK', labelled(user, label)) end
  end
end

local function list(updated_at, label)
  unlist(key)
  local user, text = entry(key, updated_at)
  if has_labels(user) then
    notice_older_servers(user)
    file(user, text, label)
  end
  redis.call('ZADD', all(user), 0, text)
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
    local updated_at = redis.call('ZSCORE', BY_AGE, key)
    if updated_at then list(updated_at, '') end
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
function operations.commit(token, head, updated_at, release, label, drops)
  local refused = refusal(token)
  if refused then return refused end
  -- A full Redis refuses a script only at its first write, and only if that adds data.
  redis.call('HSET', session, 'head', head)
  for i = 9, 8 + drops do redis.call('HDEL', session, 'part:' .. ARGV[i]) end
  for i = 9 + drops, #ARGV, 2 do redis.call('HSET', session, 'part:' .. ARGV[i], ARGV[i + 1]) end
  list(updated_at, release == '1' and label or '')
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

-- Here `key` is a user. The entries are in no order.
function operations.page(label, start, limit)
  local names, found = { all(key) }, {}
  if label ~= '' then
    catch_up(key)
    names = { labelled(key, ''), labelled(key, label) }
  end
  for _, name in ipairs(names) do
    for _, text in ipairs(redis.call('ZREVRANGEBYLEX', name, start, '[0', 'LIMIT', 0, limit)) do
      found[#found + 1] = text
    end
  end
  return found
end

function operations.relabel(updated_at, label)
  local user, text = entry(key, updated_at)
  if redis.call('ZSCORE', labelled(user, ''), text) and redis.call('EXISTS', lease) == 0 then
    redis.call('ZREM', labelled(user, ''), text)
    file(user, text, label)
  end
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

return operations[ARGV[1]](unpack(ARGV, 3, 8))
