-- A MIDI take's controllers and bends. Reaper stores a drawn curve's points, and fills in the rest as it plays.
local CONTROLLER, BEND = 0xB0, 0xE0
local STEPS_A_QUARTER = 32 -- as fine as Reaper's own default
local MOST_STEPS = 512 -- between two points, so that a long fade does not use up the events that an item may have
local controllers = {}

-- By Reaper's number: the share of the way that a value has gone, at a share of the time. Shape 0 is a step.
local SHAPES = {
  function(time) return time end,
  function(time) return time * time * (3 - 2 * time) end,
  function(time) return 1 - (1 - time) ^ 3 end,
  function(time) return time ^ 3 end,
  function(time, tension) return tension > 0 and time ^ (1 + 4 * tension) or 1 - (1 - time) ^ (1 - 4 * tension) end,
}

local function event_of(point, start, value)
  local first, second = point.number, value
  if not first then first, second = value & 127, value >> 7 end
  return { start = start, bytes = string.char(point.status, first, second) }
end

local function fill_in(events, from, to, ticks_a_quarter)
  local shape, last = SHAPES[from.shape], from.value
  if not shape then return end
  local steps = math.min(math.floor((to.start - from.start) / ticks_a_quarter * STEPS_A_QUARTER), MOST_STEPS)
  for step = 1, steps - 1 do
    local value = math.floor(from.value + (to.value - from.value) * shape(step / steps, from.tension) + 0.5)
    if value ~= last then
      events[#events + 1], last = event_of(from, from.start + (to.start - from.start) * step / steps, value), value
    end
  end
end

-- Each has its `start`, in the take's ticks, and its `bytes`.
function controllers.events(take, ticks_a_quarter)
  local events, latest = {}, {}
  for index = 0, select(3, reaper.MIDI_CountEvts(take)) - 1 do
    local _, _, muted, start, kind, channel, first, second = reaper.MIDI_GetCC(take, index)
    if not muted and (kind == CONTROLLER or kind == BEND) then
      local point = { start = start, status = kind | channel, number = first, value = second }
      if kind == BEND then point.number, point.value = nil, second << 7 | first end
      point.shape, point.tension = select(2, reaper.MIDI_GetCCShape(take, index))
      local lane = point.status << 7 | (point.number or 0)
      if latest[lane] then fill_in(events, latest[lane], point, ticks_a_quarter) end
      events[#events + 1], latest[lane] = event_of(point, start, point.value), point
    end
  end
  return events
end

return controllers
