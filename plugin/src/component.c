/* IComponent: the buses, activation, and the state that a project stores. docs/plugin.md lays the state out. */
#include <stdlib.h>

#include "plugin.h"

enum { STATE_VERSION = 1, MOST_STORED_VALUES = 4096 };
static const char MAGIC[4] = {'R', 'T', 'M', 'B'};
static const double SETTLING_S = 2; /* that saving waits for the engine's copy of a style that was only just chosen */

typedef struct { char magic[4]; uint32_t version, values, styles_size; } StateHeader;
typedef struct { uint32_t id; float value; } StoredValue;

v3_result initialize(void *self, struct v3_funknown **context) { return V3_OK; }

/* A host may call it once for the component, and once for the controller. */
v3_result terminate(void *self) {
    keeper_stop(&plugin_of(self)->link);
    return set_handler(self, NULL);
}

static v3_result controller_class(void *self, v3_tuid id) { return V3_NOT_IMPLEMENTED; }
static v3_result set_io_mode(void *self, int32_t mode) { return V3_NOT_IMPLEMENTED; }
static v3_result routing(void *self, struct v3_routing_info *in, struct v3_routing_info *out) { return V3_FALSE; }

static int32_t bus_count(void *self, int32_t media, int32_t direction) {
    if (direction == V3_OUTPUT) return media == V3_AUDIO;
    return direction == V3_INPUT && (media == V3_EVENT || (media == V3_AUDIO && !plugin_of(self)->link.is_instrument));
}

static v3_result activate_bus(void *self, int32_t media, int32_t direction, int32_t index, v3_bool on) {
    return index >= 0 && index < bus_count(self, media, direction) ? V3_OK : V3_INVALID_ARG;
}

static v3_result bus_info(void *self, int32_t media, int32_t direction, int32_t index, struct v3_bus_info *info) {
    if (index < 0 || index >= bus_count(self, media, direction)) return V3_INVALID_ARG;
    int32_t count = media == V3_EVENT ? MIDI_CHANNELS : __builtin_popcountll(plugin_of(self)->arrangements[direction]);
    *info = (struct v3_bus_info){media, direction, count, {0}, V3_MAIN, V3_DEFAULT_ACTIVE};
    widen_ascii(media == V3_EVENT ? "Notes" : direction == V3_INPUT ? "Input" : "Output", info->bus_name);
    return V3_OK;
}

static v3_result set_active(void *self, v3_bool on) {
    Link *link = &plugin_of(self)->link;
    if (on) keeper_start(link);
    link->must_reset = true;
    return V3_OK;
}

static bool move(struct v3_bstream **stream, bool writes, void *bytes, uint32_t count) {
    for (int32_t moved; count; count -= moved, bytes = (char *)bytes + moved) {
        moved = 0;
        (writes ? (*stream)->write : (*stream)->read)(stream, bytes, count, &moved);
        if (moved <= 0 || (uint32_t)moved > count) return false;
    }
    return true;
}

static bool is_stored(uint32_t id) { return id < PARAMETER_IDS && id != WINDOW && id != STATUS && id != NEWS; }

static v3_result get_state(void *self, struct v3_bstream **stream) {
    Link *link = &plugin_of(self)->link;
    StoredValue values[COUNT(PARAMETERS)];
    StateHeader header = {.version = STATE_VERSION};
    if (!stream) return V3_INVALID_ARG;
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    for (double until = seconds() + SETTLING_S; is_up(link) && seconds() < until; sleep_ms(1))
        if (link->settled_slot == position_of(STYLE, link->shown[STYLE]) || link->status == STATUS_STARTING) break;
    for (size_t i = 0; i < COUNT(PARAMETERS); i++)
        if (is_stored(PARAMETERS[i].id))
            values[header.values++] = (StoredValue){PARAMETERS[i].id, link->shown[PARAMETERS[i].id]};
    mutex_lock(&link->lock);
    header.styles_size = link->styles ? link->styles->size : 0;
    bool is_whole = move(stream, true, &header, sizeof header) &&
                    move(stream, true, values, header.values * sizeof *values) &&
                    (!link->styles || move(stream, true, link->styles->bytes, header.styles_size));
    mutex_unlock(&link->lock);
    return is_whole ? V3_OK : V3_INTERNAL_ERR;
}

/* Nothing changes unless all of it can be read. A value that it lacks goes to its default. */
static v3_result set_state(void *self, struct v3_bstream **stream) {
    Link *link = &plugin_of(self)->link;
    StoredValue values[MOST_STORED_VALUES];
    StateHeader header;
    if (!stream || !move(stream, false, &header, sizeof header) || memcmp(header.magic, MAGIC, sizeof MAGIC) ||
        header.version != STATE_VERSION || header.values > MOST_STORED_VALUES ||
        !move(stream, false, values, header.values * sizeof *values))
        return V3_FALSE;
    Styles *styles = styles_new(header.styles_size);
    if (!styles || !move(stream, false, styles->bytes, styles->size)) return free(styles), V3_FALSE;
    for (uint32_t id = 0; id < PARAMETER_IDS; id++) {
        double value = default_of(id);
        for (uint32_t i = 0; i < header.values; i++) value = values[i].id == id ? values[i].value : value;
        if (is_stored(id)) show(link, id, value, false);
    }
    mutex_lock(&link->lock);
    styles_replace(link, styles);
    link->epoch++; /* the next session begins with these styles */
    mutex_unlock(&link->lock);
    link->must_reset = true;
    plugin_of(self)->known_news = link->news; /* this change is the host's own */
    tell_host(plugin_of(self));
    return V3_OK;
}

const struct v3_component COMPONENT = {
    UNKNOWN, .initialize = initialize, .terminate = terminate, .get_controller_class_id = controller_class,
    .set_io_mode = set_io_mode, .get_bus_count = bus_count, .get_bus_info = bus_info, .get_routing_info = routing,
    .activate_bus = activate_bus, .set_active = set_active, .set_state = set_state, .get_state = get_state};
