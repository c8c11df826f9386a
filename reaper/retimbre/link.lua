-- The conversation with the engine, as files in its job folder. Nothing here waits: `poll` looks, and returns.
local files = require("retimbre.files")
local installed = require("retimbre.installed")

local FOLDER, FORMAT = installed.home .. "/bridge/", "1"
local STALE_S, START_S, GRACE_S, STATUS_S = 2, 60, 8, 2
local ENDS = { done = true, cancelled = true, error = true }

-- `state` is "off", "starting", or what the engine says of itself.
local link = { state = "off" }
local me, serial = "reaper-" .. reaper.genGuid(""):gsub("%X", ""), 0
local beat, started, off_since = { time = 0 }, nil, nil
local questions, jobs = {}, {}

local function escape(word)
  return (tostring(word):gsub("[%%\t\n\r]", function(char) return ("%%%02X"):format(char:byte()) end))
end

local function unescape(word)
  return (word:gsub("%%(%x%x)", function(code) return string.char(tonumber(code, 16)) end))
end

-- A file's messages, or nil. Each is the list of its arguments, with `kind` for the last word of its address.
local function read(path)
  local file = io.open(FOLDER .. path, "rb")
  if not file then return nil end
  local text, messages = file:read("a") or "", {}
  file:close()
  for kind, arguments in text:gmatch("/retimbre/(%a+)([^\r\n]*)") do
    local message = { kind = kind }
    for word in arguments:gmatch("\t([^\t]*)") do message[#message + 1] = unescape(word) end
    messages[#messages + 1] = message
  end
  return messages[1] and messages
end

local function new_name()
  serial = serial + 1
  return ("%s-%06d"):format(me, serial)
end

-- The engine leaves a request alone until its line has ended.
local function write(name, verb, id, words)
  local line, path = { "/retimbre/" .. verb, id }, FOLDER .. "requests/" .. name .. ".msg"
  for _, word in ipairs(words) do line[#line + 1] = escape(word) end
  local file = io.open(path, "wb")
  local written = file and file:write(table.concat(line, "\t"), "\n")
  return file and file:close() and written
end

local function forget(name)
  files.discard(FOLDER .. "requests/" .. name .. ".msg")
  files.discard(FOLDER .. "replies/" .. name .. ".msg")
end

-- A request that is answered once.
local function ask(verb, id, answered)
  local name = new_name()
  if write(name, verb, id or name, {}) then questions[name] = answered or function() end end
end

local function finish(job, outcome, value)
  if jobs[job.id] then
    jobs[job.id] = nil
    forget(job.id)
    job.outcome, job.value = outcome, value
  end
end

local function hear(job, message)
  if message.kind == "error" then
    finish(job, "error", message[2] == "unknown_job" and "The engine was restarted. Try again." or message[3])
  elseif ENDS[message.kind] then
    job.number = tonumber(message[3] or "")
    finish(job, message.kind, message[2])
  elseif message.kind == "progress" then
    job.progress = { fraction = tonumber(message[2]), stage = message[3], left = tonumber(message[4]) }
  end
end

local function poll_job(job, now)
  local replies = read("replies/" .. job.id .. ".msg")
  if replies then hear(job, replies[#replies]) end
  -- A reply file can be lost, or stuck if Windows would not replace it. Asking must not overtake the request.
  if not job.outcome and now >= job.ask_at and not reaper.file_exists(FOLDER .. "requests/" .. job.id .. ".msg") then
    job.ask_at = now + STATUS_S
    ask(job.cancelled and "cancel" or "status", job.id, function(answers) hear(job, answers[#answers]) end)
  end
end

function link.is_on() return link.state ~= "off" and link.state ~= "starting" end

-- Why the engine is not worth waiting for any longer, or nil.
function link.failure()
  if not off_since or reaper.time_precise() - off_since < GRACE_S then return nil end
  if beat.format and beat.format ~= FORMAT then return "The engine is newer. Run `retimbre install reaper` again." end
  local cause = started and "did not start" or "stopped"
  return ("The engine %s. Try again, or see %s/engine.log"):format(cause, installed.home)
end

function link.poll()
  local now, heard = reaper.time_precise(), read("heartbeat")
  if heard then -- a read can fail while the file is replaced, so the last beat stands until it is stale
    beat = { time = tonumber(heard[1][1]) or 0, format = heard[1][2], state = heard[1][3] }
  end
  if os.time() - beat.time < STALE_S and beat.format == FORMAT then
    link.state, started = beat.state, nil
  else
    link.state = started and now - started < START_S and "starting" or "off"
  end
  off_since = link.state == "off" and (off_since or now) or nil
  for name, answered in pairs(questions) do
    local answers = read("replies/" .. name .. ".msg")
    if answers or link.failure() then
      questions[name] = nil
      forget(name)
      if answers then answered(answers) end
    end
  end
  for _, job in pairs(jobs) do
    poll_job(job, now)
    if link.failure() then finish(job, "error", link.failure()) end
  end
end

-- The exit code of a launch that is not waited for means nothing. Only the heartbeat tells.
function link.start()
  if link.state == "off" then
    link.state, started, off_since = "starting", reaper.time_precise(), nil
    reaper.ExecProcess(installed.command, -1)
  end
end

function link.styles(listed)
  ask("presets", nil, function(answers)
    local names = {}
    for _, answer in ipairs(answers) do
      if answer.kind == "preset" and answer[4] ~= "" then names[#names + 1] = answer[4] end
    end
    listed(names)
  end)
end

-- The job gains `progress`, and at its end an `outcome` ("done", "cancelled" or "error") and that one's `value`.
-- After "done" it also has that message's `number`.
function link.submit(verb, words)
  local job = { id = new_name(), ask_at = reaper.time_precise() + STATUS_S }
  jobs[job.id] = job
  table.move({ "from", "Reaper" }, 1, 2, #words + 1, words)
  if not write(job.id, verb, job.id, words) then
    finish(job, "error", ("Cannot write in %s. Free some space, or check its permissions."):format(FOLDER))
  end
  return job
end

function link.cancel(job) job.cancelled, job.ask_at = true, 0 end

-- For when the script ends, and nobody is left to take a result.
function link.hang_up()
  for name in pairs(questions) do forget(name) end
  for id in pairs(jobs) do
    forget(id)
    ask("cancel", id)
  end
end

return link
