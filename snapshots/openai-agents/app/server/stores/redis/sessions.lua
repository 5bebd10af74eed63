-- The Redis store's operations, each of which Redis runs atomically.
-- ARGV is the operation's name, a session's key as the JSON [user, id], then the operation's own.

local BY_AGE = 'agent:by-age'
-- A lease that ran out still holds until another takes it. This clears those of dead processes.
local FORGET_LEASE_MS = 24 * 60 * 60 * 1000
-- Each session has two entries in TAGGED, for all users and for its own: `whose\0tags\0mark`.
local TAGGED = 'agent:tagged'
-- By key: `<the SHA-1 of the head that it was filed with> <updated_at> <tags>`.
local FILED = 'agent:filed'
-- The time up to which BY_AGE has been searched for what older servers wrote.
local CHECKED = 'agent:checked'
local RECHECKED = 32 -- and so many from before that, since clocks differ
local BATCH = 250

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

-- A key's user, and its entry in their list: text that sorts by time, then by id.
local function entry(of, updated_at)
  local pair = cjson.decode(of)
  return pair[1], string.format('%016.0f ', tonumber(updated_at)) .. pair[2]
end

local function is_session(of) return not cjson.decode(of)[1]:find('\31', 1, true) end

local function filing(head, updated_at)
  return redis.sha1hex(head) .. string.format(' %016.0f ', tonumber(updated_at))
end

local function tag_entries(of, filed)
  local pair, at, tags = cjson.decode(of), filed:sub(42, 57), filed:sub(59)
  local rest = '\0' .. tags .. '\0' .. at .. '\0' .. pair[1] .. '\0' .. pair[2]
  return rest, pair[1] .. rest
end

-- Its first write adds nothing, so that a full Redis allows those that follow.
local function unfile(of)
  local filed = redis.call('HGET', FILED, of)
  redis.call('HDEL', FILED, of)
  if filed then redis.call('ZREM', TAGGED, tag_entries(of, filed)) end
end

local function file(of, filed)
  unfile(of)
  local everyones, own = tag_entries(of, filed)
  redis.call('ZADD', TAGGED, 0, everyones, 0, own)
  redis.call('HSET', FILED, of, filed)
end

-- An older server knows nothing of tags. Put what it wrote in doubt, and unfile what it erased.
local function check(of)
  if not is_session(of) then return end
  local head, at = redis.call('HGET', 'agent:session:' .. of, 'head'), redis.call('ZSCORE', BY_AGE, of)
  if not (head and at) then return unfile(of) end
  local current = filing(head, at)
  if (redis.call('HGET', FILED, of) or ''):sub(1, #current) ~= current then file(of, current) end
  return head
end

-- Checks a batch of what has been written since the last time. True if that was all.
local function catch_up()
  local checked = redis.call('GET', CHECKED) or '0'
  local done = redis.call('ZCOUNT', BY_AGE, '-inf', checked)
  -- A value may be dated ahead, and must not carry the search past writes that are yet to come.
  local due = redis.call('ZCOUNT', BY_AGE, '-inf', string.format('%.0f', (now() + 1000) * 1000))
  local first, last = math.max(0, done - RECHECKED), math.min(due, done + BATCH) - 1
  local rows = last < 0 and {} or redis.call('ZRANGE', BY_AGE, first, last, 'WITHSCORES')
  for i = 1, #rows, 2 do check(rows[i]) end
  local reached = tonumber(rows[#rows] or 0)
  if reached > tonumber(checked) then
    redis.call('DEL', CHECKED)
    redis.call('SET', CHECKED, string.format('%.0f', reached))
  end
  return done + BATCH >= due
end

local function unlist(of)
  local updated_at = redis.call('ZSCORE', BY_AGE, of)
  if not updated_at then return end
  local user, text = entry(of, updated_at)
  redis.call('ZREM', 'agent:user:' .. user, text)
  return user
end

local function list(updated_at)
  unlist(key)
  local user, text = entry(key, updated_at)
  redis.call('ZADD', 'agent:user:' .. user, 0, text)
  redis.call('ZADD', BY_AGE, updated_at, key)
end

local function erase(of)
  local user = unlist(of)
  for _, label in ipairs(user and { '', 'idle', 'paused' } or {}) do
    redis.call('UNLINK', 'agent:label:' .. label .. ':' .. user) -- an older server's index
  end
  unfile(of)
  redis.call('ZREM', BY_AGE, of)
  if redis.call('EXISTS', BY_AGE) == 0 then redis.call('DEL', CHECKED) end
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
function operations.commit(token, head, updated_at, release, tags, drops)
  local refused = refusal(token)
  if refused then return refused end
  -- A full Redis refuses a script only at its first write, and only if that adds data.
  redis.call('HSET', session, 'head', head)
  for i = 9, 8 + drops do redis.call('HDEL', session, 'part:' .. ARGV[i]) end
  for i = 9 + drops, #ARGV, 2 do redis.call('HSET', session, 'part:' .. ARGV[i], ARGV[i + 1]) end
  list(updated_at)
  if is_session(key) then file(key, filing(head, updated_at) .. tags) end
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

-- As JSON, for printable text. `cjson` would also escape slashes.
local function quoted(text) return '"' .. text:gsub('["\\]', '\\%0') .. '"' end

local function fits(tags, wanted)
  for _, choice in ipairs(wanted) do
    local found = false
    for _, tag in ipairs(choice) do
      found = found or ('\n' .. tags .. '\n'):find('\n' .. tag .. '\n', 1, true)
    end
    if not found then return false end
  end
  return true
end

-- Here `key` is a user, or empty for all. Gives the newest entries under each set of tags that
-- fits or is in doubt, or nothing if it must be asked again.
function operations.tagged(wanted, before, limit)
  if not catch_up() then return false end
  for _, text in ipairs(redis.call('ZREVRANGE', 'agent:user:' .. key, 0, RECHECKED)) do
    check('[' .. quoted(key) .. ',' .. quoted(text:sub(18)) .. ']')
  end
  local found, whose, after = {}, key .. '\0', ''
  wanted = cjson.decode(wanted)
  while true do
    local first = redis.call('ZRANGEBYLEX', TAGGED, '[' .. whose .. after, '(' .. key .. '\1', 'LIMIT', 0, 1)[1]
    if not first then return found end
    local tags = first:sub(#whose + 1, first:find('\0', #whose + 1, true) - 1)
    if tags == '' or fits(tags, wanted) then
      local set = whose .. tags .. '\0'
      found[#found + 1] = redis.call('ZREVRANGEBYLEX', TAGGED, '(' .. set .. before, '[' .. set, 'LIMIT', 0, limit)
    end
    after = tags .. '\1'
  end
end

function operations.listed()
  return check(key) or false
end

function operations.retag(sha1, tags)
  local filed = redis.call('HGET', FILED, key)
  if filed and filed:sub(1, 40) == sha1 then file(key, filed:sub(1, 58) .. tags) end
end

-- Checks a batch of one index, to find what `catch_up` cannot: erasures, and writes with an
-- earlier time. Gives the cursor of the next.
function operations.sweep(index, cursor)
  catch_up()
  local scan = index == 'filed' and { 'HSCAN', FILED } or { 'ZSCAN', BY_AGE }
  local found = redis.call(scan[1], scan[2], cursor, 'COUNT', BATCH)
  for i = 1, #found[2], 2 do check(found[2][i]) end
  if redis.call('EXISTS', BY_AGE) == 0 then redis.call('DEL', CHECKED) end
  return found[1]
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
