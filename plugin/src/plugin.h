/* One object has all of an instance's VST3 interfaces. The headers are travesty, from DPF. */
#pragma once
#include "link.h"
typedef struct v3_event_handler v3_event_handler; /* view.h names these two as C++ would */
typedef struct v3_timer_handler v3_timer_handler;
#include "travesty/audio_processor.h"
#include "travesty/component.h"
#include "travesty/edit_controller.h"

enum { STEREO = V3_SPEAKER_L | V3_SPEAKER_R };
typedef struct Plugin Plugin;
typedef struct { const void *table; Plugin *plugin; } Face; /* what the host holds for one interface */

struct Plugin {
    Face component, processor, requirements, controller, mapping;
    atomic_uint references;
    v3_speaker_arrangement arrangements[2]; /* by the bus's direction */
    struct v3_component_handler **handler;
    uintptr_t host_thread;             /* the only one that may call the handler */
    atomic_uint known_latency;         /* to the host */
    double agreed_at;                  /* when the keeper last found that to be the latency */
    uint32_t known_news, output[2];    /* `output` is the last status and news that a block gave the host */
    Link link;
};

static inline Plugin *plugin_of(void *self) { return ((Face *)self)->plugin; }
static inline uint32_t whole_latency(const Link *of) { return shape_of(of).delay + latency_of(of, shape_of(of)); }

v3_result query(void *self, const v3_tuid id, void **found);
uint32_t retain(void *self);
uint32_t release(void *self);
v3_result initialize(void *self, struct v3_funknown **context);
v3_result terminate(void *self);
#define UNKNOWN .query_interface = query, .ref = retain, .unref = release

double reading_of(const Link *link, uint32_t id);
void tell_host(Plugin *plugin);
v3_result set_handler(void *self, struct v3_component_handler **handler);

extern const struct v3_component COMPONENT;
extern const struct v3_audio_processor PROCESSOR;
extern const struct v3_process_context_requirements REQUIREMENTS;
extern const struct v3_edit_controller CONTROLLER;
extern const struct v3_midi_mapping MAPPING;
