-- The front row of dials. One that has not been set shows Auto, and leaves its setting to the style.
local paint = require("retimbre.paint")
local rows = require("retimbre.installed").front
local settings = require("retimbre.settings")

local LEFT, TOP, WIDTH, HEIGHT, RADIUS = 10, 46, 660 // #rows, 82, 19
local SWEEP, TRAVEL = 1.5 * math.pi, 200 -- a whole turn, in radians and in pixels of dragging
local dials = {}

local function value_of(row) return tonumber(settings.get(row.name)) or row.usual end

function dials.draw()
  for index, row in ipairs(rows) do
    local left, shown = LEFT + (index - 1) * WIDTH, settings.shown(row)
    local x, y, ink = left + WIDTH / 2, TOP + HEIGHT / 2, shown == "" and paint.FAINT or paint.INK
    local angle = SWEEP * ((value_of(row) - row.low) / (row.high - row.low) - 0.5)
    paint.centred(paint.INK, row.label, left, TOP, WIDTH)
    paint.disc(shown == "" and paint.FACE or paint.ACCENT, x, y, RADIUS)
    paint.disc(ink, x + (RADIUS - 6) * math.sin(angle), y - (RADIUS - 6) * math.cos(angle), 3)
    paint.centred(ink, shown == "" and "Auto" or shown, left, TOP + HEIGHT - 16, WIDTH)
  end
end

-- The dial at a point, if any, as what can be done to it. `turn` takes the pixels that the mouse has risen since.
function dials.grab(x, y)
  local row = y >= TOP and y < TOP + HEIGHT and rows[(x - LEFT) // WIDTH + 1]
  if not row then return nil end
  local start = value_of(row)
  local function store(value)
    if value ~= settings.get(row.name) then settings.set(row.name, value) end
  end
  return {
    turn = function(pixels)
      local steps = math.floor((start + (row.high - row.low) * pixels / TRAVEL) / row.step + 0.5)
      store(("%.10g"):format(math.max(math.min(steps * row.step, row.high), row.low)))
    end,
    reset = function() store("") end,
  }
end

return dials
