/* One instance's link to the engine. bridge/retimbre_bridge/plugin/protocol.py describes the messages.
 *
 * The keeper thread alone connects, polls and closes. The audio thread takes no lock and allocates nothing. Each pair
 * of connections is a session. It lasts while `session` equals `epoch`, so any thread ends it by raising `epoch`. */
#pragma once
#include <stdatomic.h>

#include "generated.h"
#include "system.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
enum { RING_FRAMES = 4 * MAX_FRAMES, OUTBOX_BYTES = 1 << 20, TEXT_UNITS = 128 };
static const double SILENCE_S = 10; /* after which an engine is taken for frozen */

typedef struct { uint32_t frame, id, position; } Event;
typedef struct { uint32_t size; uint8_t bytes[]; } Styles; /* The engine lays them out. We read only the menu. */

/* Which stream the engine plays. When any of it changes, a new one starts. */
typedef struct { uint32_t flags, channels, rate, hear, look_ahead, delay; } Shape;

/* What only the audio thread touches. Frames count from the instance's first. */
typedef struct {
    Shape shape;
    uint32_t session, positions[PARAMETER_IDS], event_count;
    bool is_restarted, resets, has_begun, has_failed;
    int64_t now, first, received_bytes;
    double late_since;
    int fading_in, fading_out;
    float last[2], held[2], ring[RING_FRAMES][2];
    Event events[MAX_EVENTS - PARAMETER_IDS];
    size_t outbox_bytes;
    uint8_t outbox[OUTBOX_BYTES];
} Audio;

typedef struct {
    bool is_instrument, has_keeper;
    atomic_uint rate, most_frames;
    _Atomic double shown[PARAMETER_IDS]; /* the latest value of each parameter, from any side */
    atomic_uint epoch, session, status, settled_slot, news, misses;
    atomic_bool is_needed, quits, in_block, opens_window, must_reset, bounce_failed;
    Socket control, blocks;
    uint32_t attempt; /* the epoch of the keeper's session, from before it is up */
    Thread keeper;
    Mutex lock; /* of `styles`, and of the host's handler */
    Styles *styles;
    Audio audio;
} Link;

static inline bool is_up(const Link *link) { return link->session == link->epoch; }

/* parameters.c */
const Parameter *parameter_of(const Link *link, uint32_t id);
double default_of(uint32_t id);
double clamped(double value);
uint32_t position_of(uint32_t id, double value);
void show(Link *link, uint32_t id, double value, bool is_live);
void text_of(Link *link, const Parameter *parameter, uint32_t position, int16_t *text);
void widen_ascii(const char *from, int16_t *to);

/* controller.c */
void remind_host(Link *link);

/* keeper.c */
void keeper_start(Link *link);
void keeper_stop(Link *link);
Styles *styles_new(uint32_t size);
void styles_replace(Link *link, Styles *styles);

/* blocks.c */
Shape shape_of(const Link *link);
uint32_t latency_of(const Link *link, Shape shape);
void begin_block(Link *link);
void add_event(Link *link, int32_t frame, uint32_t id, uint32_t position);
bool play(Link *link, float *const in[2], float *const out[2], uint32_t frames, uint32_t flags, uint32_t channels);
