/* The parameters' values, positions and texts. A value runs from 0 to 1, and a position counts its steps. */
#include <string.h>

#include "link.h"

static const Parameter *find(const Parameter *table, size_t count, uint32_t id) {
    for (size_t i = 0; i < count; i++)
        if (table[i].id == id) return &table[i];
    return NULL;
}

static const Parameter *any_parameter(uint32_t id) {
    if (id < PARAMETER_IDS) return find(PARAMETERS, COUNT(PARAMETERS), id);
    bool is_controller = id >= CONTROLLER_IDS && id < CONTROLLER_IDS + MIDI_CHANNELS * IDS_PER_CHANNEL;
    return is_controller ? find(CONTROLLERS, COUNT(CONTROLLERS), id % IDS_PER_CHANNEL) : NULL;
}

/* NULL if this kind of plug-in has none with that id. */
const Parameter *parameter_of(const Link *link, uint32_t id) {
    const Parameter *found = any_parameter(id);
    return found && !(link->is_instrument && found->needs_audio) ? found : NULL;
}

double default_of(uint32_t id) {
    const Parameter *parameter = any_parameter(id);
    return parameter ? (double)parameter->rest / parameter->last : 0;
}

double clamped(double value) { return value > 1 ? 1 : value > 0 ? value : 0; }

uint32_t position_of(uint32_t id, double value) {
    const Parameter *parameter = any_parameter(id);
    uint32_t last = parameter ? parameter->last : 0, position = clamped(value) * (last + 1);
    return position < last ? position : last;
}

/* Take a value from the host. Either turn of the window's switch opens it, but not while a project loads or bounces. */
void show(Link *link, uint32_t id, double value, bool is_live) {
    double before = atomic_exchange(&link->shown[id], clamped(value));
    if (id == WINDOW && position_of(id, value) != position_of(id, before) && is_live && link->is_needed) {
        link->opens_window = true;
        link->bounce_failed = false;
    }
}

void widen_ascii(const char *from, int16_t *to) {
    while ((*to++ = *from++)) continue;
}

/* A slot's name, if the styles have a menu. That is UTF-16 after two numbers, with a NUL behind each name. */
static bool name_in_menu(const Styles *styles, uint32_t slot, int16_t *text) {
    uint32_t head[2], length = 0;
    if (!styles || styles->size < sizeof head) return false;
    memcpy(head, styles->bytes, sizeof head);
    if (head[0] != STYLES_VERSION || head[1] > styles->size - sizeof head) return false;
    for (uint32_t at = 0; at + 2 <= head[1] && length < TEXT_UNITS - 1; at += 2) {
        int16_t unit;
        memcpy(&unit, styles->bytes + sizeof head + at, 2);
        if (!unit && !slot--) break;
        if (unit && !slot) text[length++] = unit;
    }
    text[length] = 0;
    return true;
}

/* `text` has room for TEXT_UNITS. */
void text_of(Link *link, const Parameter *parameter, uint32_t position, int16_t *text) {
    char plain[64];
    snprintf(plain, sizeof plain, "%.*f", parameter->decimals, parameter->low + parameter->step * position);
    if (parameter->id == STYLE) {
        mutex_lock(&link->lock);
        bool has_menu = name_in_menu(link->styles, position, text);
        mutex_unlock(&link->lock);
        if (has_menu && *text) return;
        snprintf(plain, sizeof plain, "Slot %u", position + 1);
        widen_ascii(!has_menu && position < COUNT(FACTORY_MENU) ? FACTORY_MENU[position] : plain, text);
    } else if (parameter->choices) widen_ascii(parameter->choices[position], text);
    else widen_ascii(parameter->unset && !position ? parameter->unset : plain, text);
}
