-- The queue of work. A job's `step` is called once a tick, and returns the next step, or nil at the end.
local Export = require("retimbre.export")
local Notes = require("retimbre.notes")
local curves = require("retimbre.curves")
local link = require("retimbre.link")
local takes = require("retimbre.takes")

local AT_ONCE = 2 -- renders: one in the engine and one behind it, so any number of items takes little disk
local LEAST_TAIL_S = 0.05
local jobs = { list = {} }

local function add_take(job)
  if job.peaks and reaper.PCM_Source_BuildPeaks(job.source, 1) ~= 0 then return add_take end
  if job.peaks then reaper.PCM_Source_BuildPeaks(job.source, 2) end
  job.peaks = false
  local path, original = job.request.value, takes.find(job.clip)
  if not original then error("The item changed meanwhile, so no take was added. The result is " .. path, 0) end
  local name = path:match("([^/]*)%.wav$")
  local source, tail = job.source, job.seconds - job.clip.length
  job.source = nil -- it is the take's from here on
  local is_whole = takes.add(job.clip, original, source, name)
  job.say(("Added %s.%s%s"):format(
    name,
    tail > LEAST_TAIL_S and (" Lengthen the item by %.1f s to hear its tail."):format(tail) or "",
    is_whole and "" or " Reaper did not copy all of the original's envelopes."
  ))
end

local function open_result(job)
  local path = job.request.value
  job.source = reaper.PCM_Source_CreateFromFile(path) or error("Reaper could not open " .. path, 0)
  job.seconds = reaper.GetMediaSourceLength(job.source)
  job.peaks = reaper.PCM_Source_BuildPeaks(job.source, 0) ~= 0
  return add_take
end

local function await(job)
  local outcome = job.request.outcome
  if not outcome then return await end
  if job.request.cancelled then return nil end
  if outcome ~= "done" then error(outcome == "error" and job.request.value or "Cancelled.", 0) end
  return job.done
end

local function send(job)
  if link.failure() then error(link.failure(), 0) end
  if not link.is_on() then return send end
  local export = job.exports[job.exported + 1]
  if export then
    job.exported = job.exported + (export:step() and 1 or 0)
    job.is_offline = export.is_offline
    return send
  end
  job.request = link.submit(job.verb, job.words())
  return await
end

local function release(job)
  for _, export in ipairs(job.exports) do export:discard() end
  if job.peaks then reaper.PCM_Source_BuildPeaks(job.source, 2) end
  if job.source then reaper.PCM_Source_Destroy(job.source) end
end

local function enqueue(job)
  job.step, job.exported = send, 0
  table.insert(jobs.list, job)
end

-- Takes share their item's length, so the whole item is sent, and only the region changes. Where that is all of it,
-- the result may be longer, by its tail.
function jobs.stylize(clip, style, settings, say)
  local export = clip.is_midi and Notes.new(clip) or Export.new(clip, 0, clip.length)
  local folder, moves = reaper.GetProjectPathEx(clip.project), curves.words(takes.find(clip), clip.length)
  local function words()
    local in_place = (clip.from > 0 or clip.to < clip.length) and 1 or 0
    local list = { export.path, style, "output", folder, "keep_length", in_place, "start", ("%f"):format(clip.from) }
    if clip.to < clip.length then table.move({ "end", ("%f"):format(clip.to) }, 1, 2, #list + 1, list) end
    table.move(moves, 1, #moves, #list + 1, list)
    return table.move(settings, 1, #settings, #list + 1, list)
  end
  enqueue({
    verb = "stylize", title = clip.name, exports = { export }, words = words, done = open_result,
    clip = clip, say = say,
  })
end

function jobs.learn(clips, name, learned)
  local exports = {}
  for index, clip in ipairs(clips) do exports[index] = Export.new(clip, clip.from, clip.to) end
  local function words()
    local list = { name, exports[1].path }
    for index = 2, #exports do table.move({ "clip", exports[index].path }, 1, 2, #list + 1, list) end
    return list
  end
  local function done(job) learned(job.request.value, job.request.number == 1) end
  enqueue({ verb = "train", title = "Learning " .. name, exports = exports, words = words, done = done })
end

-- `failed` is given a line for each job that ends badly.
function jobs.tick(failed)
  local renders, left = 0, {}
  for _, job in ipairs(jobs.list) do
    renders = renders + (job.verb == "stylize" and 1 or 0)
    if job.step and (job.verb ~= "stylize" or renders <= AT_ONCE) then
      local fine, result = pcall(job.step, job)
      if not fine then failed(("%s: %s"):format(job.title, result)) end
      job.step = fine and result or nil
    end
    if job.step then left[#left + 1] = job else release(job) end
  end
  jobs.list = left
end

-- A job that the engine holds stays in the list until the engine has let go of its file.
function jobs.cancel()
  for _, job in ipairs(jobs.list) do
    if job.step == await then link.cancel(job.request) else job.step = nil end
  end
end

function jobs.abandon()
  link.hang_up()
  for _, job in ipairs(jobs.list) do release(job) end
end

return jobs
