/* IEditController and IMidiMapping: the parameters as a host lists and shows them. There is no editor. */
#include <stddef.h>
#include <stdlib.h>

#include "plugin.h"

static const double REMINDING_S = 0.4; /* in which a host that calls its controller has done so */

double reading_of(const Link *link, uint32_t id) {
    uint32_t status = link->bounce_failed && link->status == STATUS_READY ? STATUS_BOUNCE_FAILED : link->status;
    if (id == STATUS) return (double)status / parameter_of(link, id)->last;
    if (id == NEWS) return (double)(link->news % parameter_of(link, id)->last) / parameter_of(link, id)->last;
    return id < PARAMETER_IDS ? link->shown[id] : default_of(id);
}

static void announce_latency(Plugin *plugin, struct v3_component_handler **handler) {
    uint32_t latency = whole_latency(&plugin->link), known = plugin->known_latency;
    if (known && known != latency && atomic_compare_exchange_strong(&plugin->known_latency, &known, latency))
        (*handler)->restart_component(handler, V3_RESTART_LATENCY_CHANGED);
}

/* Say what has changed. VST3 allows that on one thread only, which we are on only when the host calls us. */
void tell_host(Plugin *plugin) {
    struct v3_component_handler2 **marker = NULL;
    if (this_thread() != plugin->host_thread || !plugin->handler) return;
    struct v3_component_handler **handler = plugin->handler;
    uint32_t known = plugin->known_news;
    plugin->known_news = plugin->link.news; /* first, as the host may call back */
    announce_latency(plugin, handler);
    if (known == plugin->known_news) return;
    (*handler)->restart_component(handler, V3_RESTART_PARAM_TITLES_CHANGED);
    if ((*handler)->query_interface(handler, v3_component_handler2_iid, (void **)&marker) == V3_OK && marker) {
        (*marker)->set_dirty(marker, true);
        (*marker)->unref(marker);
    }
}

/* Ardour never calls the controller of a plug-in with no editor. Only such a host is told by the keeper. */
void remind_host(Link *link) {
    Plugin *plugin = (Plugin *)((char *)link - offsetof(Plugin, link));
    if (plugin->known_latency == whole_latency(link) || !plugin->agreed_at) plugin->agreed_at = seconds();
    if (seconds() < plugin->agreed_at + REMINDING_S) return;
    mutex_lock(&link->lock);
    struct v3_component_handler **handler = plugin->handler;
    if (handler) (*handler)->ref(handler);
    mutex_unlock(&link->lock);
    if (handler) announce_latency(plugin, handler), (*handler)->unref(handler);
}

v3_result set_handler(void *self, struct v3_component_handler **handler) {
    Plugin *plugin = plugin_of(self);
    if (handler) (*handler)->ref(handler);
    mutex_lock(&plugin->link.lock);
    struct v3_component_handler **before = plugin->handler;
    plugin->handler = handler;
    mutex_unlock(&plugin->link.lock);
    if (before) (*before)->unref(before);
    plugin->host_thread = this_thread();
    return V3_OK;
}

/* The id at a place in the list: this kind's own parameters, and then each channel's controllers. */
static uint32_t id_at(const Link *link, uint32_t index) {
    for (size_t i = 0; i < COUNT(PARAMETERS); i++)
        if (parameter_of(link, PARAMETERS[i].id) && !index--) return PARAMETERS[i].id;
    uint32_t channel = index / COUNT(CONTROLLERS), number = CONTROLLERS[index % COUNT(CONTROLLERS)].id;
    return channel < MIDI_CHANNELS ? CONTROLLER_IDS + channel * IDS_PER_CHANNEL + number : UINT32_MAX;
}

static int32_t parameter_count(void *self) {
    int32_t count = MIDI_CHANNELS * COUNT(CONTROLLERS);
    for (size_t i = 0; i < COUNT(PARAMETERS); i++) count += !!parameter_of(&plugin_of(self)->link, PARAMETERS[i].id);
    return count;
}

/* A host may list only what can be automated, so all that a user sets can be. */
static v3_result parameter_info(void *self, int32_t index, struct v3_param_info *info) {
    uint32_t id = id_at(&plugin_of(self)->link, index);
    const Parameter *parameter = parameter_of(&plugin_of(self)->link, id);
    char title[64];
    if (!parameter) return V3_INVALID_ARG;
    bool is_list = parameter->choices || id == STYLE;
    *info = (struct v3_param_info){.param_id = id, .default_normalised_value = default_of(id)};
    info->step_count = is_list || parameter->last < 1000 ? parameter->last : 0;
    info->flags = id == NEWS ? V3_PARAM_READ_ONLY | V3_PARAM_IS_HIDDEN : id >= CONTROLLER_IDS ? V3_PARAM_IS_HIDDEN
                : (id == STATUS ? V3_PARAM_READ_ONLY : V3_PARAM_CAN_AUTOMATE) | (is_list ? V3_PARAM_IS_LIST : 0);
    snprintf(title, sizeof title, "MIDI %u/%u", (id - CONTROLLER_IDS) / IDS_PER_CHANNEL + 1, parameter->id);
    widen_ascii(parameter->title ? parameter->title : title, info->title);
    widen_ascii(parameter->title ? parameter->title : title, info->short_title);
    widen_ascii(parameter->units ? parameter->units : "", info->units);
    return V3_OK;
}

/* Some hosts show the status as a number, or not at all. So a problem takes the place of the present style's name. */
static v3_result to_text(void *self, v3_param_id id, double value, v3_str_128 text) {
    Link *link = &plugin_of(self)->link;
    uint32_t position = position_of(id, value), status = position_of(STATUS, reading_of(link, STATUS));
    if (!parameter_of(link, id)) return V3_INVALID_ARG;
    bool is_problem = id == STYLE && position == position_of(id, link->shown[id]) && status > STATUS_LOADING;
    text_of(link, parameter_of(link, is_problem ? STATUS : id), is_problem ? status : position, text);
    return V3_OK;
}

static double to_plain(void *self, v3_param_id id, double value) {
    const Parameter *parameter = parameter_of(&plugin_of(self)->link, id);
    return parameter ? parameter->low + parameter->step * position_of(id, value) : value;
}

static double from_plain(void *self, v3_param_id id, double plain) {
    const Parameter *parameter = parameter_of(&plugin_of(self)->link, id);
    return clamped(parameter ? (plain - parameter->low) / parameter->step / parameter->last : plain);
}

/* A position's own text, or else a number. */
static v3_result from_text(void *self, v3_param_id id, int16_t *typed, double *value) {
    const Parameter *parameter = parameter_of(&plugin_of(self)->link, id);
    char plain[TEXT_UNITS] = "", *end;
    if (!parameter) return V3_INVALID_ARG;
    uint32_t named = parameter->choices || id == STYLE ? parameter->last + 1 : !!parameter->unset;
    for (uint32_t position = 0, at; position < named; position++) {
        v3_str_128 text;
        text_of(&plugin_of(self)->link, parameter, position, text);
        for (at = 0; text[at] && text[at] == typed[at]; at++) continue;
        if (text[at] == typed[at]) return *value = (double)position / parameter->last, V3_OK;
    }
    for (int at = 0; at < TEXT_UNITS - 1 && typed[at]; at++) plain[at] = typed[at];
    double number = strtod(plain, &end);
    if (end == plain || named > 1) return V3_FALSE;
    *value = (double)(uint32_t)(from_plain(self, id, number) * parameter->last + 0.5) / parameter->last;
    return V3_OK;
}

static double get_value(void *self, v3_param_id id) { return reading_of(&plugin_of(self)->link, id); }

static v3_result set_value(void *self, v3_param_id id, double value) {
    if (!parameter_of(&plugin_of(self)->link, id)) return V3_INVALID_ARG;
    if (id < PARAMETER_IDS && id != STATUS && id != NEWS) show(&plugin_of(self)->link, id, value, true);
    tell_host(plugin_of(self));
    return V3_OK;
}

static v3_result no_state(void *self, struct v3_bstream **stream) { return V3_OK; } /* the component has it all */
static struct v3_plugin_view **no_view(void *self, const char *name) { return NULL; }

const struct v3_edit_controller CONTROLLER = {
    UNKNOWN, .initialize = initialize, .terminate = terminate, .set_component_state = no_state, .set_state = no_state,
    .get_state = no_state, .get_parameter_count = parameter_count, .get_parameter_info = parameter_info,
    .get_parameter_string_for_value = to_text, .get_parameter_value_for_string = from_text,
    .normalised_parameter_to_plain = to_plain, .plain_parameter_to_normalised = from_plain,
    .get_parameter_normalised = get_value, .set_parameter_normalised = set_value, .set_component_handler = set_handler,
    .create_view = no_view};

static v3_result assignment(void *self, int32_t bus, int16_t channel, int16_t number, v3_param_id *id) {
    uint32_t wanted = CONTROLLER_IDS + channel * IDS_PER_CHANNEL + number;
    if (bus || channel < 0 || number < 0 || number >= IDS_PER_CHANNEL || !parameter_of(&plugin_of(self)->link, wanted))
        return V3_FALSE;
    return *id = wanted, V3_TRUE;
}

const struct v3_midi_mapping MAPPING = {UNKNOWN, .get_midi_controller_assignment = assignment};
