-- Finding the takes to work on, and adding a result as a new one. A clip is a take as it was when it was chosen.
local effects = require("retimbre.effects")
local media = require("retimbre.media")

local MARK = "P_EXT:retimbre" -- on a result: "1 <its original's GUID> <start> <end>", in seconds of its own file
local SHORTEST_S = 0.001
local takes = {}

local function text_of(take, key)
  return (select(2, reaper.GetSetMediaItemTakeInfo_String(take, key, "", false)))
end

-- The length of a take's section of its file, which may read 0 while it is offline, and the rest of it as text.
local function section_of(take)
  local has_one, offset, length, is_reversed = reaper.PCM_Source_GetSectionInfo(reaper.GetMediaItemTake_Source(take))
  if not has_one then return 0, "" end
  return length, offset .. tostring(is_reversed)
end

-- All else that decides which audio lies where in an item. Its position is no part of that: a take moves with its item.
local function shape_of(take)
  local item = reaper.GetMediaItemTake_Item(take)
  local facts = { media.path(take), select(2, section_of(take)), effects.pitch_curve(take) }
  if reaper.TakeIsMIDI(take) then facts[#facts + 1] = select(2, reaper.MIDI_GetHash(take, false, "")) end
  for _, key in ipairs({ "D_LENGTH", "B_LOOPSRC" }) do facts[#facts + 1] = reaper.GetMediaItemInfo_Value(item, key) end
  for _, key in ipairs({ "D_STARTOFFS", "D_PLAYRATE", "D_PITCH", "B_PPITCH", "I_CHANMODE" }) do
    facts[#facts + 1] = reaper.GetMediaItemTakeInfo_Value(take, key)
  end
  for index = 0, reaper.GetTakeNumStretchMarkers(take) - 1 do
    local _, position, in_source = reaper.GetTakeStretchMarker(take, index)
    facts[#facts + 1] = table.concat({ position, in_source, reaper.GetTakeStretchMarkerSlope(take, index) }, " ")
  end
  return table.concat(facts, "|")
end

-- Copying or splitting an item gives its takes new GUIDs. Then the original is the last earlier take with no mark.
local function parent_of(item, result, guid)
  local unmarked
  for index = 0, reaper.CountTakes(item) - 1 do
    local take = reaper.GetTake(item, index)
    if take == result then return unmarked end
    if take and text_of(take, "GUID") == guid then return take end
    if take and text_of(take, MARK) == "" then unmarked = take end
  end
end

-- Step back past the results that already changed this region, so that trying styles in turn does not pile them up.
local function original_of(item, take, from, to)
  local guid, first, last = text_of(take, MARK):match("^1 (%S+) (%S+) (%S+)$")
  if not guid then return take end
  local offset = reaper.GetMediaItemTakeInfo_Value(take, "D_STARTOFFS")
  local rate = reaper.GetMediaItemTakeInfo_Value(take, "D_PLAYRATE")
  local overlap = math.min(offset + to * rate, tonumber(last)) - math.max(offset + from * rate, tonumber(first))
  local parent = overlap > SHORTEST_S and parent_of(item, take, guid)
  return parent and original_of(item, parent, from, to) or take
end

-- The second of the item at which a looped source starts again, or nil.
local function wrap_of(item, take)
  local left = reaper.GetMediaSourceLength(reaper.GetMediaItemTake_Source(take))
    - reaper.GetMediaItemTakeInfo_Value(take, "D_STARTOFFS")
  local wrap = left / reaper.GetMediaItemTakeInfo_Value(take, "D_PLAYRATE")
  return reaper.GetMediaItemInfo_Value(item, "B_LOOPSRC") ~= 0 and wrap or nil
end

-- Returns the clip, or nil and why there is none.
local function clip_of(project, item, from_original)
  local take = reaper.GetActiveTake(item)
  if not take then return nil, "An empty item has no audio." end
  local name = reaper.GetTakeName(take)
  if reaper.TakeIsMIDI(take) and not from_original then return nil, name .. " is MIDI, and has no sound to learn." end
  local position = reaper.GetMediaItemInfo_Value(item, "D_POSITION")
  local length = reaper.GetMediaItemInfo_Value(item, "D_LENGTH")
  local from, to, first, last = 0, length, reaper.GetSet_LoopTimeRange2(project, false, false, 0, 0, false)
  if last > first then from, to = math.max(first - position, 0), math.min(last - position, length) end
  if to - from < SHORTEST_S then return nil, name .. " lies outside the time selection. Move that, or clear it." end
  take = from_original and original_of(item, take, from, to) or take
  local clip = {
    project = project, guid = text_of(take, "GUID"), name = reaper.GetTakeName(take):gsub("%.%a%w%w%w?$", ""),
    length = length, from = 0, to = length, is_midi = reaper.TakeIsMIDI(take),
  }
  if not clip.is_midi then -- MIDI has no sound to keep around a time selection, so all of it is played
    clip.from, clip.to, clip.was_online = from, to, media.wake(take)
    clip.wrap, clip.rate, clip.channels = wrap_of(item, take), media.format(take)
    if clip.rate * clip.channels == 0 then return nil, name .. " has no audio, or its file is offline." end
  end
  clip.shape, clip.section = shape_of(take), section_of(take)
  return clip
end

-- The clips of the selected items, within the time selection, and a line for each item that is left out.
function takes.selected(from_original)
  local project, clips, problems = reaper.EnumProjects(-1), {}, {}
  for index = 0, reaper.CountSelectedMediaItems(project) - 1 do
    local clip, problem = clip_of(project, reaper.GetSelectedMediaItem(project, index), from_original)
    table.insert(clip and clips or problems, clip or problem)
  end
  return clips, (clips[1] or problems[1]) and problems or { "No item is selected. Select some items first." }
end

-- The clip's take, unless it was deleted or edited, or its project closed.
function takes.find(clip)
  if not reaper.ValidatePtr2(0, clip.project, "ReaProject*") then return nil end
  local take = reaper.GetMediaItemTakeByGUID(clip.project, clip.guid)
  if not take or shape_of(take) ~= clip.shape then return nil end
  local section = section_of(take)
  return (section == clip.section or section * clip.section == 0) and take or nil
end

-- The file already has the offset, rate, pitch and channel mode in it, but not the volume, the pan or the effects.
-- Says whether all of those could be copied.
function takes.add(clip, original, source, name)
  local item = reaper.GetMediaItemTake_Item(original)
  reaper.Undo_BeginBlock2(clip.project)
  local take = reaper.AddTakeToMediaItem(item)
  reaper.SetMediaItemTake_Source(take, source)
  reaper.GetSetMediaItemTakeInfo_String(take, "P_NAME", name, true)
  reaper.GetSetMediaItemTakeInfo_String(take, MARK, ("1 %s %f %f"):format(clip.guid, clip.from, clip.to), true)
  local values = { D_STARTOFFS = 0, D_PLAYRATE = 1, D_PITCH = 0, I_CHANMODE = 0 }
  for _, key in ipairs({ "D_VOL", "D_PAN", "D_PANLAW" }) do
    values[key] = reaper.GetMediaItemTakeInfo_Value(original, key)
  end
  for key, value in pairs(values) do reaper.SetMediaItemTakeInfo_Value(take, key, value) end
  reaper.SetActiveTake(take)
  local is_whole = effects.copy(original, take)
  reaper.UpdateItemInProject(item)
  reaper.Undo_EndBlock2(clip.project, "Retimbre: add a stylized take", -1)
  return is_whole
end

return takes
