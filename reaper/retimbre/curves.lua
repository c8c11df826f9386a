-- Curves for the engine, from the envelopes of the JSFX on an item's take or on its track.
local sliders = require("retimbre.installed").sliders

local JSFX, STEP_S, MOST_STEPS, MOST_POINTS, TOLERANCE = "Retimbre%.jsfx", 0.01, 20000, 2000, 0.002
local curves = {}

local function config_of(chain, fx, key)
  local known, text = reaper[chain.api .. "GetNamedConfigParm"](chain.owner, fx, key)
  return known and text or ""
end

local function number_of(chain, fx, key) return tonumber(config_of(chain, fx, key)) end

-- Add the effect to `found` if it is our JSFX, or else those that it holds. Each has its `fx`, and its `container`.
local function search(chain, effect, found)
  if not reaper[chain.api .. "GetEnabled"](chain.owner, effect.fx) then return end
  if config_of(chain, effect.fx, "fx_ident"):find(JSFX) then found[#found + 1] = effect end
  for place = 0, (number_of(chain, effect.fx, "container_count") or 0) - 1 do
    local fx = number_of(chain, effect.fx, "container_item." .. place)
    if fx then search(chain, { fx = fx, container = effect }, found) end
  end
end

-- Inside a container, a parameter's envelope may be that of the container's own parameter that is mapped to it.
local function active_envelope(chain, effect, parameter)
  local envelope, container = chain.envelope(chain.owner, effect.fx, parameter, false), effect.container
  if envelope and select(2, reaper.GetEnvelopeStateChunk(envelope, "", false)):find("\nACT 1") then return envelope end
  local mapped = container and number_of(chain, container.fx, ("container_map.get.%d.%d"):format(effect.fx, parameter))
  return mapped and active_envelope(chain, container, mapped)
end

-- The active envelopes by slider, each as a function of the item's seconds. A take's beat its track's.
local function envelopes_of(take)
  local item, found = reaper.GetMediaItemTake_Item(take), {}
  local track = reaper.GetMediaItemTake_Track(take)
  local position = reaper.GetMediaItemInfo_Value(item, "D_POSITION")
  local chains = {
    { owner = track, api = "TrackFX_", envelope = reaper.GetFXEnvelope, origin = position, rate = 1 },
    { owner = take, api = "TakeFX_", envelope = reaper.TakeFX_GetEnvelope, origin = 0,
      rate = reaper.GetMediaItemTakeInfo_Value(take, "D_PLAYRATE") },
  }
  for _, chain in ipairs(chains) do
    local effects = {}
    for fx = 0, reaper[chain.api .. "GetCount"](chain.owner) - 1 do search(chain, { fx = fx }, effects) end
    for _, effect in ipairs(effects) do
      for index = 1, #sliders do
        local envelope = active_envelope(chain, effect, index - 1)
        if envelope then
          found[index] = function(seconds)
            return (select(2, reaper.Envelope_Evaluate(envelope, chain.origin + seconds * chain.rate, 48000, 1)))
          end
        end
      end
    end
  end
  return found
end

-- The indices of the values to keep, so that straight lines between them pass all the others within `tolerance`.
local function corners_of(values, tolerance)
  local kept, low, high = { 1 }, -math.huge, math.huge
  for index = 2, #values do
    local slope = (values[index] - values[kept[#kept]]) / (index - kept[#kept])
    if slope < low or slope > high then
      kept[#kept + 1], low, high = index - 1, -math.huge, math.huge
      slope = values[index] - values[index - 1]
    end
    local slack = tolerance / (index - kept[#kept])
    low, high = math.max(low, slope - slack), math.min(high, slope + slack)
  end
  kept[#kept + 1] = #values
  return kept
end

-- An envelope's points may be curved, or lie in automation items, so it is sampled and then thinned out.
local function spelled(slider, value_at, seconds)
  local steps, values = math.min(math.ceil(seconds / STEP_S), MOST_STEPS), {}
  for step = 0, steps do
    values[step + 1] = math.max(math.min(value_at(seconds * step / steps), slider.high), slider.low)
  end
  local tolerance, kept = TOLERANCE * (slider.high - slider.low)
  repeat
    kept, tolerance = corners_of(values, tolerance), 2 * tolerance
  until #kept <= MOST_POINTS // #sliders
  for place, index in ipairs(kept) do kept[place] = ("%f:%.4f"):format(seconds * (index - 1) / steps, values[index]) end
  return slider.name .. "=" .. table.concat(kept, ",")
end

-- The words of a request, for an item that lasts `seconds`.
function curves.words(take, seconds)
  local words, envelopes = {}, envelopes_of(take)
  for index, slider in ipairs(sliders) do
    if envelopes[index] then
      table.move({ "curve", spelled(slider, envelopes[index], seconds) }, 1, 2, #words + 1, words)
    end
  end
  return words
end

return curves
