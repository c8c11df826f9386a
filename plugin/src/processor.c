/* IAudioProcessor: the channels, the latency, and a block with its notes and parameter changes. */
#include "plugin.h"

/* Mono to mono or to stereo, and stereo to stereo. */
static v3_result arrange(void *self, v3_speaker_arrangement *in, int ins, v3_speaker_arrangement *out, int outs) {
    Plugin *plugin = plugin_of(self);
    if (ins != !plugin->link.is_instrument || outs != 1) return V3_FALSE;
    int inputs = __builtin_popcountll(ins ? *in : *out), outputs = __builtin_popcountll(*out);
    if (inputs < 1 || inputs > outputs || outputs > 2) return V3_FALSE;
    plugin->arrangements[V3_INPUT] = ins ? *in : STEREO;
    plugin->arrangements[V3_OUTPUT] = *out;
    return V3_TRUE;
}

static v3_result arrangement(void *self, int32_t direction, int32_t index, v3_speaker_arrangement *speakers) {
    if (index < 0 || index >= COMPONENT.get_bus_count(self, V3_AUDIO, direction)) return V3_INVALID_ARG;
    *speakers = plugin_of(self)->arrangements[direction];
    return V3_OK;
}

static v3_result takes_samples(void *self, int32_t size) { return size == V3_SAMPLE_32 ? V3_TRUE : V3_FALSE; }
static uint32_t latency(void *self) { return plugin_of(self)->known_latency = whole_latency(&plugin_of(self)->link); }
static uint32_t tail(void *self) { return UINT32_MAX; } /* or a host would suspend the effect while only keys play */

static v3_result set_up(void *self, struct v3_process_setup *setup) {
    Link *link = &plugin_of(self)->link;
    bool is_usual = setup->sample_rate >= LOWEST_RATE && setup->sample_rate <= HIGHEST_RATE;
    if (!is_usual || setup->symbolic_sample_size != V3_SAMPLE_32) return V3_FALSE;
    link->rate = setup->sample_rate + 0.5;
    link->most_frames = setup->max_block_size > 0 ? setup->max_block_size : 0;
    return V3_OK;
}

static v3_result set_processing(void *self, v3_bool on) {
    if (on) plugin_of(self)->link.must_reset = true;
    return V3_OK;
}

static void take_changes(Link *link, struct v3_param_changes **changes, int32_t last_frame, bool is_live) {
    for (int32_t i = 0, count = changes ? (*changes)->get_param_count(changes) : 0; i < count; i++) {
        struct v3_param_value_queue **queue = (*changes)->get_param_data(changes, i);
        uint32_t id = queue ? (*queue)->get_param_id(queue) : STATUS;
        if (!parameter_of(link, id) || id == STATUS || id == NEWS) continue;
        for (int32_t point = 0, points = (*queue)->get_point_count(queue), frame; point < points; point++) {
            double value;
            if ((*queue)->get_point(queue, point, &frame, &value) != V3_OK) continue;
            if (id < PARAMETER_IDS) show(link, id, value, is_live);
            add_event(link, frame < last_frame ? frame : last_frame, id, position_of(id, value));
        }
    }
}

static void take_notes(Link *link, struct v3_event_list **events, int32_t last_frame) {
    for (int32_t i = 0, count = events ? (*events)->get_event_count(events) : 0; i < count; i++) {
        struct v3_event event = {0};
        if ((*events)->get_event(events, i, &event) != V3_OK || event.type > V3_EVENT_NOTE_OFF) continue;
        uint16_t channel = event.note_on.channel, key = event.note_on.pitch; /* a note's end has them there too */
        double velocity = event.type == V3_EVENT_NOTE_ON ? clamped(event.note_on.velocity) * 127 : 0;
        if (channel < MIDI_CHANNELS && key < 128)
            add_event(link, event.sample_offset < last_frame ? event.sample_offset : last_frame,
                      NOTE_IDS + channel * IDS_PER_CHANNEL + key, velocity > 0 && velocity < 1 ? 1 : velocity + 0.5);
    }
}

static void give_readings(Plugin *plugin, struct v3_param_changes **changes) {
    v3_param_id ids[] = {STATUS, NEWS};
    for (size_t i = 0; changes && i < COUNT(ids); i++) {
        double value = reading_of(&plugin->link, ids[i]);
        if (position_of(ids[i], value) == plugin->output[i]) continue;
        struct v3_param_value_queue **queue = (*changes)->add_param_data(changes, &ids[i], &(int32_t){0});
        if (queue && (*queue)->add_point(queue, 0, value, &(int32_t){0}) == V3_OK)
            plugin->output[i] = position_of(ids[i], value);
    }
}

/* NULL where the host has given no such channel. */
static float *channel_of(const struct v3_audio_bus_buffers *bus, int32_t buses, int32_t channel, int32_t frame) {
    bool is_there = buses > 0 && bus && channel < bus->num_channels && bus->channel_buffers_32;
    return is_there && bus->channel_buffers_32[channel] ? bus->channel_buffers_32[channel] + frame : NULL;
}

static v3_result process(void *self, struct v3_process_data *data) {
    Plugin *plugin = plugin_of(self);
    Link *link = &plugin->link;
    bool is_offline = data->process_mode == V3_OFFLINE, is_sound = true;
    uint32_t flags = (is_offline ? FLAG_OFFLINE : 0) | (link->is_instrument ? FLAG_INSTRUMENT : 0) |
                     (data->ctx && data->ctx->state & V3_PROCESS_CTX_PLAYING ? FLAG_ROLLING : 0);
    uint32_t channels = __builtin_popcountll(plugin->arrangements[V3_OUTPUT]);
    if (data->symbolic_sample_size != V3_SAMPLE_32) return V3_INVALID_ARG;
    begin_block(link);
    take_changes(link, data->input_params, data->nframes - 1, !is_offline);
    take_notes(link, data->input_events, data->nframes - 1);
    for (int32_t at = 0; at < data->nframes; at += MAX_FRAMES) {
        float *in[2], *out[2];
        for (int c = 0; c < 2; c++) {
            in[c] = channel_of(data->inputs, link->is_instrument ? 0 : data->num_input_buses, c, at);
            out[c] = channel_of(data->outputs, data->num_output_buses, c, at);
        }
        if (__builtin_popcountll(plugin->arrangements[V3_INPUT]) == 1 || !in[1]) in[1] = in[0];
        uint32_t frames = data->nframes - at < MAX_FRAMES ? data->nframes - at : MAX_FRAMES;
        is_sound &= play(link, in, out, frames, flags, channels);
    }
    if (data->num_output_buses > 0 && data->outputs) data->outputs->channel_silence_bitset = 0;
    give_readings(plugin, data->output_params);
    return is_sound ? V3_OK : V3_INTERNAL_ERR;
}

const struct v3_audio_processor PROCESSOR = {
    UNKNOWN, .set_bus_arrangements = arrange, .get_bus_arrangement = arrangement,
    .can_process_sample_size = takes_samples, .get_latency_samples = latency, .setup_processing = set_up,
    .set_processing = set_processing, .process = process, .get_tail_samples = tail};

static uint32_t requirements(void *self) { return V3_PROCESS_CTX_NEED_TRANSPORT_STATE; }
const struct v3_process_context_requirements REQUIREMENTS = {UNKNOWN, .get_process_context_requirements = requirements};
