-- The commands, and the loop that runs while the window is open or a job is unfinished.
local jobs = require("retimbre.jobs")
local link = require("retimbre.link")
local mailbox = require("retimbre.mailbox")
local settings = require("retimbre.settings")
local takes = require("retimbre.takes")
local window = require("retimbre.window")

local POLL_S, STYLES_S, NEW_SEEDS = 0.1, 2, 9999
local STATES = { off = "Engine off", starting = "Engine off. Starting it...", loading = "The engine is loading" }
local PLAIN_STAGES = { phase = "finishing" }
local message, styles, next_poll, next_styles = "Select items, choose a style, and press Stylize.", {}, 0, 0
local commands = { show = function() end }

local function say(line) message = line end

-- The console keeps what the next item's message would cover, and a path can be copied from it.
local function complain(line)
  say(line)
  reaper.ShowConsoleMsg("Retimbre: " .. line .. "\n")
end

local function selected(from_original)
  local clips, problems = takes.selected(from_original)
  say("")
  for _, problem in ipairs(problems) do (clips[1] and complain or say)(problem) end
  return clips
end

function commands.stylize()
  local style = settings.get("style")
  if style == "" then return say("Choose a style first, in the menu above.") end
  local words, other = settings.words(), settings.get("other")
  if other ~= "" then table.move({ "blend", other }, 1, 2, #words + 1, words) end
  for _, clip in ipairs(selected(true)) do jobs.stylize(clip, style, words, say) end
end

function commands.reseed()
  local seed = math.floor(tonumber(settings.get("seed")) or 0) + math.random(0, NEW_SEEDS - 2)
  settings.set("seed", tostring(1 + seed % NEW_SEEDS))
  commands.stylize()
end

function commands.learn()
  local clips = selected(false)
  if not clips[1] then return end
  local ok, name = reaper.GetUserInputs("Retimbre: learn a style", 1, "Name,extrawidth=200,separator=\n", clips[1].name)
  if not ok then return end
  jobs.learn(clips, name, function(learned, stays_instant)
    settings.set("style", learned)
    local verdict = stays_instant and " Learning did not improve it, so it plays on the sampler." or ""
    say(("Learned %s, which is now the style.%s"):format(learned, verdict))
  end)
end

function commands.cancel()
  say(jobs.list[1] and "Cancelled." or "There is nothing to cancel.")
  jobs.cancel()
end

-- The menu has the `own` items, of which the first asks for a file and any other means no style, and then the styles.
local function choose(name, own)
  local count, items = #own, table.move(styles, 1, #styles, #own + 1, own)
  local index = window.menu(name, items, settings.get(name))
  if index > 1 then settings.set(name, index > count and items[index] or "") end
  if index == 1 then
    local ok, path = reaper.GetUserFileNameForRead("", "Retimbre: choose an example", "")
    if ok then settings.set(name, path) end
  end
end

function commands.style() choose("style", { "Any audio file..." }) end

function commands.other() choose("other", { "Any audio file...", "Nothing" }) end

commands.front, commands.advanced = settings.edit_front, settings.edit_advanced

-- The line and the fraction for the job that the engine is on.
local function activity()
  local job = jobs.list[1]
  for _, other in ipairs(jobs.list) do
    if other.request and other.request.progress then job = other end
  end
  if not job or not link.is_on() then return STATES[link.state] or "Ready", 0 end
  if job.is_offline then return job.title .. ": its file is offline. Bring Reaper to the front.", 0 end
  local request = job.request or { progress = { stage = "reading", fraction = 0, left = -1 } }
  local progress = request.progress or { stage = "waiting", fraction = 0, left = -1 }
  return ("%s: %s%s%s"):format(
    job.title,
    request.cancelled and "cancelling" or PLAIN_STAGES[progress.stage] or progress.stage,
    progress.left >= 0 and (", %d s left"):format(math.ceil(progress.left)) or "",
    jobs.list[2] and (" (and %d more)"):format(#jobs.list - 1) or ""
  ), progress.fraction
end

local function shown(name)
  local style = settings.get(name)
  return reaper.file_exists(style) and style:match("[^/\\]*$") or style
end

local function draw()
  local style, other = shown("style"), shown("other")
  local view = {
    style = style == "" and "Choose a style..." or "Style: " .. style,
    other = other == "" and "Blend with..." or "With: " .. other,
    advanced = settings.summary(),
    message = link.failure() or message,
  }
  view.activity, view.fraction = activity()
  window.draw(view)
end

local function poll()
  local now = reaper.time_precise()
  if now < next_poll then return end
  next_poll = now + POLL_S
  link.poll()
  if window.is_open and link.is_on() and now >= next_styles then
    next_styles = now + STYLES_S
    link.styles(function(names) styles = names end)
  end
end

local function obey(command)
  window.open()
  if command ~= "cancel" then link.start() end
  commands[command]()
end

local function tick()
  poll()
  for _, command in pairs({ action = mailbox.take(), click = window.input() }) do obey(command) end
  jobs.tick(complain)
  if window.is_open then draw() end
end

-- Reaper may run no `atexit` after an error, and the actions would then wait for a script that is gone.
local function loop()
  local fine, problem = xpcall(tick, debug.traceback)
  if not fine then
    complain(problem)
  elseif window.is_open or jobs.list[1] then
    reaper.defer(loop)
  end
end

return function()
  if mailbox.is_attended() then return mailbox.post("show") end
  mailbox.attend(true)
  reaper.atexit(function()
    mailbox.attend(false)
    window.close()
    jobs.abandon()
  end)
  window.open()
  loop()
end
