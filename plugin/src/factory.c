/* The module's entry points, its two classes, and an instance's life. */
#include <stdlib.h>

#include "plugin.h"
#include "travesty/factory.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define IS(name) v3_tuid_match(id, v3_##name##_iid)

enum { UNICODE_NAMES = 0x10 };
static const struct { v3_tuid id; const char *name, *categories; } CLASSES[] = { /* Projects store these ids. */
    {V3_ID(0x52E71B8E, 0x4F0C4D19, 0xA6D27C53, 0x9E14B701), "Retimbre", "Fx"},
    {V3_ID(0x52E71B8E, 0x4F0C4D19, 0xA6D27C53, 0x9E14B702), "Retimbre Instrument", "Instrument|Sampler"}};

uint32_t retain(void *self) { return ++plugin_of(self)->references; }

uint32_t release(void *self) {
    Plugin *plugin = plugin_of(self);
    uint32_t left = --plugin->references;
    if (left) return left;
    keeper_stop(&plugin->link);
    free(plugin->link.styles);
    free(plugin);
    return 0;
}

v3_result query(void *self, const v3_tuid id, void **found) {
    Plugin *plugin = plugin_of(self);
    *found = IS(funknown) || IS(plugin_base) || IS(component) ? &plugin->component
           : IS(audio_processor)                              ? &plugin->processor
           : IS(process_context_requirements)                 ? &plugin->requirements
           : IS(edit_controller)                              ? &plugin->controller
           : IS(midi_mapping)                                 ? &plugin->mapping : NULL;
    return *found ? retain(self), V3_OK : V3_NO_INTERFACE;
}

static v3_result create(void *self, const v3_tuid class, const v3_tuid id, void **made) {
    bool is_instrument = v3_tuid_match(class, CLASSES[1].id);
    Plugin *plugin = is_instrument || v3_tuid_match(class, CLASSES[0].id) ? malloc(sizeof *plugin) : NULL;
    if (!plugin) return *made = NULL, V3_NO_INTERFACE;
    for (size_t at = 0; at < sizeof *plugin; at++) ((volatile char *)plugin)[at] = 0; /* so that no block pages it in */
    plugin->component = (Face){&COMPONENT, plugin};
    plugin->processor = (Face){&PROCESSOR, plugin};
    plugin->requirements = (Face){&REQUIREMENTS, plugin};
    plugin->controller = (Face){&CONTROLLER, plugin};
    plugin->mapping = (Face){&MAPPING, plugin};
    plugin->arrangements[V3_INPUT] = plugin->arrangements[V3_OUTPUT] = STEREO;
    plugin->references = 1;
    Link *link = &plugin->link;
    link->is_instrument = is_instrument;
    link->rate = 48000;
    link->epoch = link->must_reset = 1;
    link->status = STATUS_STARTING;
    mutex_init(&link->lock);
    for (uint32_t parameter = 0; parameter < PARAMETER_IDS; parameter++) link->shown[parameter] = default_of(parameter);
    v3_result result = query(plugin, id, made);
    release(plugin);
    return result;
}

static v3_result query_factory(void *self, const v3_tuid id, void **found) {
    *found = IS(funknown) || IS(plugin_factory) || IS(plugin_factory_2) || IS(plugin_factory_3) ? self : NULL;
    return *found ? V3_OK : V3_NO_INTERFACE;
}

static uint32_t lasting(void *self) { return 1; }
static int32_t class_count(void *self) { return COUNT(CLASSES); }
static v3_result set_context(void *self, struct v3_funknown **host) { return V3_OK; }

static v3_result factory_info(void *self, struct v3_factory_info *info) {
    *info = (struct v3_factory_info){.vendor = "Retimbre", .flags = UNICODE_NAMES};
    return V3_OK;
}

static v3_result class_info_2(void *self, int32_t index, struct v3_class_info_2 *info) {
    if (index < 0 || index >= class_count(self)) return V3_INVALID_ARG;
    *info = (struct v3_class_info_2){.cardinality = INT32_MAX, .category = "Audio Module Class", .vendor = "Retimbre",
                                     .version = PLUGIN_VERSION, .sdk_version = "VST 3.7.4"};
    memcpy(info->class_id, CLASSES[index].id, sizeof(v3_tuid));
    strcpy(info->name, CLASSES[index].name);
    strcpy(info->sub_categories, CLASSES[index].categories);
    return V3_OK;
}

static v3_result class_info(void *self, int32_t index, struct v3_class_info *info) {
    struct v3_class_info_2 whole;
    if (class_info_2(self, index, &whole) != V3_OK) return V3_INVALID_ARG;
    memcpy(info, &whole, sizeof *info);
    return V3_OK;
}

/* Live asks for this one. */
static v3_result class_info_3(void *self, int32_t index, struct v3_class_info_3 *info) {
    struct v3_class_info_2 narrow;
    if (class_info_2(self, index, &narrow) != V3_OK) return V3_INVALID_ARG;
    *info = (struct v3_class_info_3){.cardinality = narrow.cardinality};
    memcpy(info->class_id, narrow.class_id, sizeof(v3_tuid));
    strcpy(info->category, narrow.category);
    strcpy(info->sub_categories, narrow.sub_categories);
    widen_ascii(narrow.name, info->name);
    widen_ascii(narrow.vendor, info->vendor);
    widen_ascii(narrow.version, info->version);
    widen_ascii(narrow.sdk_version, info->sdk_version);
    return V3_OK;
}

static const struct v3_plugin_factory_3 TABLE = {
    .query_interface = query_factory, .ref = lasting, .unref = lasting, .get_factory_info = factory_info,
    .num_classes = class_count, .get_class_info = class_info, .create_instance = create,
    .get_class_info_2 = class_info_2, .get_class_info_utf16 = class_info_3, .set_host_context = set_context};
static const struct v3_plugin_factory_3 *factory = &TABLE;

EXPORT void *GetPluginFactory(void) { return &factory; }
#if defined _WIN32
EXPORT bool InitDll(void) { return true; }
EXPORT bool ExitDll(void) { return true; }
#elif defined __APPLE__
EXPORT bool bundleEntry(void *bundle) { return true; }
EXPORT bool bundleExit(void) { return true; }
#else
EXPORT bool ModuleEntry(void *module) { return true; }
EXPORT bool ModuleExit(void) { return true; }
#endif
