-- Ardour with no screen, on the plug-in. A lone track that plays live hears its input.
-- ardours.py runs it, with these in the environment.
local folder, task = os.getenv("ARDOUR_FOLDER"), os.getenv("ARDOUR_TASK")
local frames, block = tonumber(os.getenv("ARDOUR_FRAMES")), tonumber(os.getenv("ARDOUR_BLOCK"))
local effects, instruments = tonumber(os.getenv("ARDOUR_EFFECTS")), tonumber(os.getenv("ARDOUR_INSTRUMENTS"))

local backend = AudioEngine:set_backend(task == "live" and "JACK" or "None (Dummy)", "", "")
if task ~= "live" then backend:set_buffer_size(block) end

local function say(...)
  print(table.concat({ "SAID", ... }, " "))
  io.stdout:flush()
end

-- Ardour cannot import without its window. So each track gets a silent region, whose file is then replaced.
local function add_track(session, is_instrument, number)
  local name, normal = (is_instrument and "keys" or "voice") .. number, ARDOUR.TrackMode.Normal
  local track
  if is_instrument then
    local midi, stereo = ARDOUR.ChanCount(ARDOUR.DataType("midi"), 1), ARDOUR.ChanCount(ARDOUR.DataType("audio"), 2)
    track = session:new_midi_track(midi, stereo, true, ARDOUR.PluginInfo(), nil, nil, 1, name, -1, normal, false):front()
  else
    track = session:new_audio_track(2, 2, nil, 1, name, -1, normal, false):front()
  end
  local region = track:bounce_range(0, frames, ARDOUR.InterThreadInfo(), ARDOUR.LuaAPI.nil_proc(), false, name)
  track:playlist():add_region(region, Temporal.timepos_t(0), 1, false, 0, 0, false)
  local title = is_instrument and "Retimbre Instrument" or "Retimbre"
  local plugin = ARDOUR.LuaAPI.new_plugin(session, title, ARDOUR.PluginType.VST3, "")
  assert(track:add_processor_by_index(plugin, 0, nil, true) == 0)
end

-- Each line of the file has a track, a parameter's title, a value, and perhaps a frame, which makes it automation.
local function set_parameters(session)
  for line in io.lines(folder .. "/parameters") do
    local name, title, value, frame = line:match("([^\t]*)\t([^\t]*)\t([^\t]*)\t([^\t]*)")
    local insert = session:route_by_name(name):nth_plugin(0)
    local plugin, index = insert:to_insert():plugin(0), 0
    while plugin:parameter_label(index) ~= title do index = index + 1 end
    if frame == "" then
      local before, latency = ARDOUR.LuaAPI.get_processor_param(insert, index), insert:to_insert():signal_latency()
      assert(ARDOUR.LuaAPI.set_processor_param(insert, index, tonumber(value)))
      local delays = title == "Full look-ahead" and before ~= tonumber(value)
      while delays and insert:to_insert():signal_latency() == latency do
        ARDOUR.LuaAPI.usleep(50000)
      end
    else
      local list = ARDOUR.LuaAPI.plugin_automation(insert, index)
      list:add(Temporal.timepos_t(tonumber(frame)), tonumber(value), false, false)
      local parameter = Evoral.Parameter(ARDOUR.AutomationType.PluginAutomation, 0, index)
      insert:to_automatable():automation_control(parameter, false):set_automation_state(ARDOUR.AutoState.Play)
    end
  end
  ARDOUR.LuaAPI.usleep(1000000)
end

local function wait_for_the_test(word)
  say(word)
  io.read()
end

local session
if task == "make" then
  session = assert(create_session(folder .. "/session", "song", 48000))
  for number = 1, effects do add_track(session, false, number) end
  for number = 1, instruments do add_track(session, true, number) end
else
  session = assert(load_session(folder .. "/session", "song"))
end
set_parameters(session)

if task == "bounce" then
  local export = session:simple_export()
  export:set_folder(folder)
  export:set_name("bounce")
  export:set_range(0, frames)
  assert(export:set_preset(os.getenv("ARDOUR_PRESET")) and export:check_outputs())
  wait_for_the_test("READY")
  local began = ARDOUR.LuaAPI.monotonic_time()
  assert(export:run_export())
  say("SECONDS", (ARDOUR.LuaAPI.monotonic_time() - began) / 1e6)
elseif task == "live" then
  if effects + instruments == 1 then
    local monitoring = session:route_by_name("voice1"):monitoring_control()
    monitoring:set_value(ARDOUR.MonitorChoice.MonitorInput, PBD.GroupControlDisposition.NoGroup)
  end
  wait_for_the_test("READY")
  session:request_roll(ARDOUR.TransportRequestSource.TRS_UI)
  wait_for_the_test("ROLLING")
  session:request_stop(false, false, ARDOUR.TransportRequestSource.TRS_UI)
end
session:save_state("", false, false, false, false, false)
say("ENDED")
io.read()
