-- The window's colours, and drawing shapes and text.
local LINE = 17
local paint = {
  BACK = { 0.16, 0.16, 0.17 }, FACE = { 0.29, 0.29, 0.31 }, ACCENT = { 0.72, 0.40, 0.08 },
  INK = { 1, 1, 1 }, FAINT = { 0.7, 0.7, 0.7 },
}

local function use(color) gfx.set(color[1], color[2], color[3], 1) end

function paint.box(color, x, y, w, h)
  use(color)
  gfx.rect(x, y, w, h, 1)
end

function paint.disc(color, x, y, radius)
  use(color)
  gfx.circle(x, y, radius, 1, 1)
end

-- As much of `text` as fits in `width`, in whole words if it can be, and the rest.
local function split(text, width)
  if gfx.measurestr(text) <= width then return text, "" end
  local head = ""
  for char in text:gmatch("[^\128-\191][\128-\191]*") do
    if gfx.measurestr(head .. char) > width then break end
    head = head .. char
  end
  head = head:match("^.+ ") or head
  return head, text:sub(#head + 1)
end

function paint.text(color, text, x, y, width, lines)
  use(color)
  for line = 1, lines do
    local head, rest = split(text, width)
    if line == lines and rest ~= "" then head = split(text, width - gfx.measurestr("...")) .. "..." end
    gfx.x, gfx.y, text = x, y + (line - 1) * LINE, rest
    gfx.drawstr(head)
  end
end

function paint.centred(color, text, x, y, width)
  local inset = math.max(width - gfx.measurestr(text), 0) // 2
  paint.text(color, text, x + inset, y, width - inset, 1)
end

return paint
