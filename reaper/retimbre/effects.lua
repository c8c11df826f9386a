-- What acts on a take after the audio that Reaper lets a script read: its FX, and its volume, pan and mute envelopes.
local OWN_ENVELOPES = { VOLENV = true, PANENV = true, MUTEENV = true }
local effects = {}

-- Each of a take's envelopes, as its pointer, its `kind` and its state `chunk`.
local function envelopes_of(take)
  local list = {}
  for index = 1, reaper.CountTakeEnvelopes(take) do
    local pointer = reaper.GetTakeEnvelope(take, index - 1)
    local _, chunk = reaper.GetEnvelopeStateChunk(pointer, "", false)
    list[index] = { pointer = pointer, kind = chunk:match("^<(%u+)"), chunk = chunk }
  end
  return list
end

-- The pitch envelope is in the audio, so it is never copied. This is its points, and whether it is on.
function effects.pitch_curve(take)
  for _, envelope in ipairs(envelopes_of(take)) do
    if envelope.kind == "PITCHENV" then
      return (envelope.chunk:match("\nACT %d") or "") .. (envelope.chunk:match("\nPT .*") or "")
    end
  end
  return ""
end

-- A take's envelopes run at its rate, and a result's rate is 1.
local function retimed(chunk, rate)
  return (chunk:gsub("\nPT (%S+)", function(time) return ("\nPT %.10f"):format(tonumber(time) / rate) end))
end

-- Copy them to `take`, which is its item's last, and say whether all came along. Only an item's state chunk can give
-- a take an envelope, and setting that makes the pointers to the item's takes invalid.
function effects.copy(original, take)
  local rate, own, missing = reaper.GetMediaItemTakeInfo_Value(original, "D_PLAYRATE"), {}, 0
  local is_midi = reaper.TakeIsMIDI(original) -- its FX are an instrument, which would play over the result
  for index = 0, is_midi and -1 or reaper.TakeFX_GetCount(original) - 1 do
    reaper.TakeFX_CopyToTake(original, index, take, index, false)
  end
  for _, envelope in ipairs(envelopes_of(take)) do
    reaper.SetEnvelopeStateChunk(envelope.pointer, retimed(envelope.chunk, rate), false)
    missing = missing - 1
  end
  for _, envelope in ipairs(envelopes_of(original)) do
    if OWN_ENVELOPES[envelope.kind] then
      own[#own + 1] = retimed(envelope.chunk, rate):gsub("\nEGUID [^\n]*", ""):gsub("%s*$", "\n", 1)
    elseif envelope.kind ~= "PITCHENV" then
      missing = missing + 1
    end
  end
  if own[1] then
    local item = reaper.GetMediaItemTake_Item(take)
    local _, chunk = reaper.GetItemStateChunk(item, "", false)
    local _, guid = reaper.GetSetMediaItemTakeInfo_String(take, "GUID", "", false)
    -- Setting a state that Reaper has cut short would drop the user's later takes.
    if not (chunk:find(guid, 1, true) and chunk:find("\n>%s*$")) then return false end
    reaper.SetItemStateChunk(item, chunk:match("^(.*)>") .. table.concat(own) .. ">\n", false)
  end
  return is_midi or missing <= 0
end

return effects
