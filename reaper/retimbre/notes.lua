-- A MIDI item as a Standard MIDI File for the engine, with its loop unrolled, cut to its edges, in the item's seconds.
local controllers = require("retimbre.controllers")
local files = require("retimbre.files")
local takes = require("retimbre.takes")

local DIVISION, TICKS_A_SECOND = 10000, 20000 -- at 120 beats a minute, which a file has unless it says otherwise
local MOST_EVENTS, NOTE_ON = 400000, 0x90
local Notes = {}
Notes.__index = Notes

function Notes.new(clip) return setmetatable({ clip = clip }, Notes) end

-- In one of the source's. A take at another rate has more in one of the project's.
local function ticks_a_quarter(take)
  local ticks = reaper.MIDI_GetPPQPosFromProjQN(take, 1) - reaper.MIDI_GetPPQPosFromProjQN(take, 0)
  return ticks / reaper.GetMediaItemTakeInfo_Value(take, "D_PLAYRATE")
end

-- The take's own events, in its ticks. A note has a `stop`.
local function events_of(take)
  local _, notes = reaper.MIDI_CountEvts(take)
  local events = controllers.events(take, ticks_a_quarter(take))
  local semitones = math.floor(reaper.GetMediaItemTakeInfo_Value(take, "D_PITCH") + 0.5)
  for index = 0, notes - 1 do
    local _, _, muted, start, stop, channel, key, velocity = reaper.MIDI_GetNote(take, index)
    if not muted and key + semitones >= 0 and key + semitones < 128 then
      local bytes = string.char(NOTE_ON | channel, key + semitones, velocity)
      events[#events + 1] = { start = start, stop = stop, bytes = bytes }
    end
  end
  return events
end

-- The source's length in ticks. Reaper gives it in quarter notes, or in seconds if it has a tempo of its own.
local function period_of(take)
  local length, is_quarters = reaper.GetMediaSourceLength(reaper.GetMediaItemTake_Source(take))
  if is_quarters then return length * ticks_a_quarter(take) end
  local seconds = length / reaper.GetMediaItemTakeInfo_Value(take, "D_PLAYRATE")
  return reaper.MIDI_GetPPQPosFromProjTime(take, reaper.MIDI_GetProjTimeFromPPQPos(take, 0) + seconds)
end

-- As the item plays them, in order. A note that began before its left edge starts there, and so do controllers' values.
local function played(take, seconds)
  local item = reaper.GetMediaItemTake_Item(take)
  local position = reaper.GetMediaItemInfo_Value(item, "D_POSITION")
  local loops = reaper.GetMediaItemInfo_Value(item, "B_LOOPSRC") ~= 0
  local first = reaper.MIDI_GetPPQPosFromProjTime(take, position)
  local last = reaper.MIDI_GetPPQPosFromProjTime(take, position + seconds)
  local events, list, period = events_of(take), {}, math.max(period_of(take), 1)
  local function add(tick, bytes, rank)
    if #list == MOST_EVENTS then error("It plays over 400,000 MIDI events, which is the limit. Split it.", 0) end
    local time = reaper.MIDI_GetProjTimeFromPPQPos(take, math.max(tick, first)) - position
    local order = rank * MOST_EVENTS + #list -- at one time: releases, then controllers, then notes
    list[#list + 1] = { tick = math.floor(time * TICKS_A_SECOND + 0.5), bytes = bytes, order = order }
  end
  for lap = loops and math.floor(first / period) or 0, loops and math.floor(last / period) or 0 do
    local origin = lap * period
    local edge = loops and math.min(origin + period, last) or last
    for _, event in ipairs(events) do
      local start, stop = origin + event.start, event.stop and math.min(origin + event.stop, edge)
      if start < edge - 0.5 and (not stop or stop > math.max(start, first) + 0.5) then
        add(start, event.bytes, stop and 2 or 1)
        if stop then add(stop, event.bytes:sub(1, 2) .. "\0", 0) end
      end
    end
  end
  table.sort(list, function(a, b) return a.tick < b.tick or a.tick == b.tick and a.order < b.order end)
  return list
end

local function variable_length(number)
  local bytes = string.char(number & 127)
  while number > 127 do
    number = number >> 7
    bytes = string.char(number & 127 | 128) .. bytes
  end
  return bytes
end

function Notes:step()
  local take = takes.find(self.clip) or error("It changed before it could be read. Try again.", 0)
  local events, parts, now, sounds = played(take, self.clip.length), {}, 0, false
  events[#events + 1] = { tick = math.ceil(self.clip.length * TICKS_A_SECOND), bytes = "\255\47\0" } -- the end
  for index, event in ipairs(events) do
    parts[index], now = variable_length(math.max(event.tick - now, 0)) .. event.bytes, math.max(event.tick, now)
    sounds = sounds or event.bytes:byte() & 0xF0 == NOTE_ON
  end
  if not sounds then error("It plays no notes.", 0) end
  self.path = files.free_path(self.clip.name, "mid")
  local file, header = io.open(self.path, "wb"), string.pack(">c4I4I2I2I2", "MThd", 6, 0, 1, DIVISION)
  local written = file and file:write(header, string.pack(">c4s4", "MTrk", table.concat(parts)))
  if not (file and file:close() and written) then files.cannot_write(self.path) end
  return true
end

function Notes:discard()
  if self.path then files.discard(self.path) end
  self.path = nil
end

return Notes
