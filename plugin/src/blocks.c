/* The audio thread's part. Each block goes to the engine, and what comes back is played `delay` frames later.
 * A frame that is not back in time is left out, so nothing ever drifts, and the dry sound never takes its place. */
#include <math.h>
#include <string.h>

#include "link.h"

enum { FRAME_BYTES = sizeof(float[2]), FADE_FRAMES = 96, MOST_PERFORMING_DELAY = 512, MIXING_DELAY = 2048 };
static const double PATIENCE = 0.5;    /* the share of a block's time that live playing may wait */
static const double STALLED_S = 0.05;  /* of missed blocks, after which it waits no longer, to spare the host */
static const double CONNECTING_S = 40; /* that a bounce waits for a session, at the very most */
static const double LOADING_S = 300;   /* that a bounce waits for the synth to compile and a style to load */
_Static_assert((int)FADE_FRAMES <= (int)SYNTH_FRAMES, "a new stream's fade must be over before its sound begins");

typedef struct { uint32_t frames, events, flags, channels, rate, latency; } Header;

Shape shape_of(const Link *link) {
    Shape shape = {.rate = link->rate, .hear = position_of(HEAR, link->shown[HEAR])};
    shape.look_ahead = position_of(LOOK_AHEAD, link->shown[LOOK_AHEAD]);
    shape.delay = link->most_frames < MOST_PERFORMING_DELAY ? link->most_frames : MOST_PERFORMING_DELAY;
    if (shape.look_ahead) shape.delay = MIXING_DELAY;
    return shape;
}

/* The stream's own, which the engine pads to exactly this. */
uint32_t latency_of(const Link *link, Shape shape) {
    double listening_s = link->is_instrument ? 0 : LISTENING_S[shape.look_ahead][shape.hear];
    return SYNTH_FRAMES + (uint32_t)(listening_s * shape.rate + 0.501);
}

/* Call it before a block's events are added. A stream that the host has restarted takes the values that it shows. */
void begin_block(Link *link) {
    if (!atomic_exchange(&link->must_reset, false)) return;
    for (uint32_t id = 0; id < PARAMETER_IDS; id++) link->audio.positions[id] = position_of(id, link->shown[id]);
    link->audio.event_count = 0;
    link->audio.is_restarted = true;
}

/* With no room left, a note's end might be lost. So the stream starts again, or a bounce fails. */
void add_event(Link *link, int32_t frame, uint32_t id, uint32_t position) {
    Audio *audio = &link->audio;
    if (audio->event_count < COUNT(audio->events))
        audio->events[audio->event_count++] = (Event){frame > 0 ? frame : 0, id, position};
    else if (audio->shape.flags & FLAG_OFFLINE && audio->has_begun) audio->has_failed = true;
    else link->must_reset = true;
}

static void post(Audio *audio, const void *bytes, size_t count) {
    memcpy(audio->outbox + audio->outbox_bytes, bytes, count);
    audio->outbox_bytes += count;
}

static bool post_block(Link *link, float *const in[2], uint32_t frames, uint32_t flags) {
    Audio *audio = &link->audio;
    if (audio->outbox_bytes + sizeof(Header) + MAX_EVENTS * sizeof(Event) + frames * FRAME_BYTES > OUTBOX_BYTES)
        return false;
    uint32_t dials = audio->resets ? COUNT(PARAMETERS) : 0;
    Header header = {frames, dials + audio->event_count, flags | (audio->resets ? FLAG_RESET : 0),
                     audio->shape.channels, audio->shape.rate, latency_of(link, audio->shape)};
    post(audio, &header, sizeof header);
    audio->positions[HEAR] = audio->shape.hear;
    audio->positions[LOOK_AHEAD] = audio->shape.look_ahead;
    for (uint32_t i = 0; i < dials; i++)
        post(audio, &(Event){0, PARAMETERS[i].id, audio->positions[PARAMETERS[i].id]}, sizeof(Event));
    post(audio, audio->events, audio->event_count * sizeof(Event));
    for (uint32_t i = 0; i < frames; i++)
        post(audio, (float[2]){in[0] ? in[0][i] : 0, in[1] ? in[1][i] : 0}, FRAME_BYTES);
    audio->resets = false;
    return true;
}

/* Move what can be moved at once, up to frame `end`. It tells whether the engine is still there. */
static bool pump(Link *link, int64_t end) {
    Audio *audio = &link->audio;
    long count = audio->outbox_bytes ? socket_send(link->blocks, audio->outbox, audio->outbox_bytes) : 0;
    if (count < 0) return false;
    memmove(audio->outbox, audio->outbox + count, audio->outbox_bytes -= count);
    for (int64_t owed; (owed = end * FRAME_BYTES - audio->received_bytes) > 0; audio->received_bytes += count) {
        int64_t at = audio->received_bytes % sizeof audio->ring, room = sizeof audio->ring - at;
        if ((count = socket_receive(link->blocks, (char *)audio->ring + at, owed < room ? owed : room)) <= 0) break;
    }
    return count >= 0;
}

/* Send a block, and wait for the frames that are due, for as long as this kind of playing can. */
static bool exchange(Link *link, float *const in[2], uint32_t frames, uint32_t flags) {
    Audio *audio = &link->audio;
    if (audio->session != link->session) { /* a new engine, or the old one anew, has none of the stream */
        if (audio->has_begun && flags & FLAG_OFFLINE) return false;
        audio->session = link->session;
        audio->first = audio->now;
        audio->received_bytes = audio->now * FRAME_BYTES;
        audio->outbox_bytes = 0;
        audio->resets = true;
    }
    if (!post_block(link, in, frames, flags)) return false;
    bool is_trial = flags & FLAG_OFFLINE && !audio->has_begun; /* a bounce's first block, which may be sent again */
    int64_t end = audio->now + frames, due_bytes = (end - (is_trial ? 0 : audio->shape.delay)) * FRAME_BYTES;
    double began = seconds(), deadline = began + PATIENCE * frames / audio->shape.rate;
    if (flags & FLAG_OFFLINE) deadline = began + SILENCE_S;
    else if (audio->late_since && began > audio->late_since + STALLED_S) deadline = began;
    while (pump(link, end) && is_up(link)) {
        double now = seconds();
        if (flags & FLAG_OFFLINE && link->status != STATUS_READY && now < began + LOADING_S) deadline = now + SILENCE_S;
        if (audio->received_bytes >= due_bytes) return audio->late_since = 0, true;
        if (now >= deadline) {
            link->misses++;
            if (!audio->late_since) audio->late_since = began;
            return !(flags & FLAG_OFFLINE) && due_bytes - audio->received_bytes < audio->shape.rate * FRAME_BYTES;
        }
        socket_wait(link->blocks, true, audio->outbox_bytes, 1);
    }
    return false;
}

/* The sound fades where frames are missing. A bounce that has failed beeps once a second, as hosts ignore errors. */
static void deliver(Audio *audio, float *const out[2], uint32_t frames) {
    for (uint32_t i = 0; i < frames; i++) {
        int64_t at = audio->now + i - audio->shape.delay;
        bool is_back = at >= audio->first && (at + 1) * FRAME_BYTES <= audio->received_bytes;
        if (!is_back && audio->fading_in) {
            memcpy(audio->held, audio->last, FRAME_BYTES);
            audio->fading_out = FADE_FRAMES;
        }
        audio->fading_in = is_back ? audio->fading_in + (audio->fading_in < FADE_FRAMES) : 0;
        audio->fading_out -= audio->fading_out > 0;
        for (int c = 0; c < 2; c++) {
            float wet = is_back && isfinite(audio->ring[at % RING_FRAMES][c]) ? audio->ring[at % RING_FRAMES][c] : 0;
            float rising = (float)audio->fading_in / FADE_FRAMES, falling = (float)audio->fading_out / FADE_FRAMES;
            audio->last[c] = wet * rising + audio->held[c] * falling;
            if (audio->has_failed) {
                int64_t phase = (audio->now + i - audio->first) % audio->shape.rate * 2000 / audio->shape.rate;
                audio->last[c] = phase >= 1000 || phase < 800 ? 0 : phase % 2 ? 0.05f : -0.05f;
            }
            if (out[c]) out[c][i] = audio->last[c];
        }
    }
}

/* Begin a new stream if the host has asked for one. A bounce keeps its shape to the end, and so its latency. */
static void reshape(Link *link, uint32_t flags, uint32_t channels) {
    Audio *audio = &link->audio;
    Shape shape = shape_of(link);
    shape.flags = flags & FLAG_OFFLINE;
    shape.channels = channels;
    if (audio->is_restarted || shape.flags != audio->shape.flags) {
        audio->has_failed = audio->has_begun = audio->is_restarted = false;
        if (shape.flags) link->bounce_failed = false;
        audio->fading_in = audio->fading_out = 0;
    } else if (shape.flags || !memcmp(&shape, &audio->shape, sizeof shape)) return;
    audio->shape = shape;
    audio->first = audio->now;
    audio->resets = true;
}

static bool try_exchange(Link *link, float *const in[2], uint32_t frames, uint32_t flags) {
    double deadline = flags & FLAG_OFFLINE && !link->audio.has_begun ? seconds() + CONNECTING_S : 0;
    while (!is_up(link) && link->status <= STATUS_NO_STYLE && seconds() < deadline) sleep_ms(1);
    link->in_block = true;
    bool was_up = is_up(link), is_done = was_up && exchange(link, in, frames, flags);
    if (was_up && !is_done) link->epoch++;
    link->in_block = false;
    return is_done;
}

/* At most MAX_FRAMES. `in` may be the same as `out`, and either may lack channels. False is a failed bounce. */
bool play(Link *link, float *const in[2], float *const out[2], uint32_t frames, uint32_t flags, uint32_t channels) {
    Audio *audio = &link->audio;
    reshape(link, flags, channels);
    link->is_needed = true;
    bool is_done = !audio->has_failed && try_exchange(link, in, frames, flags);
    if (flags & FLAG_OFFLINE && !is_done) { /* the engine may have gone just before the bounce */
        if (!audio->has_failed && !audio->has_begun) is_done = try_exchange(link, in, frames, flags);
        if (!is_done) link->bounce_failed = audio->has_failed = true;
    }
    audio->has_begun = true;
    deliver(audio, out, frames);
    for (uint32_t i = 0; i < audio->event_count; i++)
        if (audio->events[i].id < PARAMETER_IDS) audio->positions[audio->events[i].id] = audio->events[i].position;
    audio->event_count = 0;
    audio->now += frames;
    return !audio->has_failed;
}
