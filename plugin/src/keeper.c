/* The thread that starts the engine, connects to it, and asks it for news. */
#include <stdlib.h>
#include <string.h>

#include "link.h"

enum { TICK_MS = 10, POLL_TICKS = 4, RETRY_TICKS = 10, MOST_WORDS = 16 };
static const double GREETING_S = 2;  /* for a live engine to answer */
static const double RELAUNCH_S = 3;  /* between tries, by all of a host's instances together */
static const double STARTING_S = 30; /* for an engine to start from a cold disk */

typedef struct { uint32_t port; uint8_t ours[PROOF_BYTES], theirs[PROOF_BYTES]; } Door;
typedef struct { uint8_t proof[PROOF_BYTES]; uint32_t version, role; uint64_t process, address; } Greeting;
typedef struct { uint8_t proof[PROOF_BYTES]; uint32_t version; } Welcome;
typedef struct { uint32_t slot, opens_window, misses; } Poll;
typedef struct { uint32_t status, settled_slot, size; } Report;

Styles *styles_new(uint32_t size) {
    Styles *styles = size <= MAX_STYLES_BYTES ? malloc(sizeof *styles + size) : NULL;
    if (styles) styles->size = size;
    return styles;
}

/* Call it with the lock held. */
void styles_replace(Link *link, Styles *styles) {
    free(link->styles);
    link->styles = styles;
    link->news++;
}

/* Move all of the bytes. It gives up when none has moved for `patience_s`, or when the session is ended. */
static bool transfer(Link *link, Socket socket, bool sends, void *bytes, size_t count, double patience_s) {
    for (double moved_at = seconds(); count;) {
        socket_wait(socket, !sends, sends, TICK_MS);
        long moved = sends ? socket_send(socket, bytes, count) : socket_receive(socket, bytes, count);
        if (moved > 0) moved_at = seconds();
        if (moved < 0 || link->quits || link->epoch != link->attempt || seconds() > moved_at + patience_s) return false;
        bytes = (char *)bytes + moved;
        count -= moved;
    }
    return true;
}

/* Nothing else is sent until the other end has shown its half of the key. */
static bool greet(Link *link, const Door *door, uint32_t role, Socket *socket, uint32_t *reason) {
    Greeting greeting = {.version = PROTOCOL_VERSION, .role = role, this_process(), (uintptr_t)link};
    Welcome welcome;
    uint8_t difference = 0;
    memcpy(greeting.proof, door->ours, PROOF_BYTES);
    if ((*socket = socket_open(door->port)) == NO_SOCKET) return false;
    if (!transfer(link, *socket, true, &greeting, sizeof greeting, GREETING_S)) return false;
    if (!transfer(link, *socket, false, &welcome, sizeof welcome, GREETING_S)) return false;
    for (int i = 0; i < PROOF_BYTES; i++) difference |= welcome.proof[i] ^ door->theirs[i];
    if (!difference && welcome.version != PROTOCOL_VERSION) *reason = STATUS_OUTDATED;
    return !difference && welcome.version == PROTOCOL_VERSION;
}

/* It sends a copy, so that the host never waits for the engine to get at the styles. */
static bool send_styles(Link *link) {
    mutex_lock(&link->lock);
    Styles *copy = styles_new(link->styles ? link->styles->size : 0);
    if (copy && copy->size) memcpy(copy->bytes, link->styles->bytes, copy->size);
    mutex_unlock(&link->lock);
    bool sent = copy && transfer(link, link->control, true, copy, sizeof *copy + copy->size, SILENCE_S);
    free(copy);
    return sent;
}

static bool poll_engine(Link *link) {
    Poll poll = {position_of(STYLE, link->shown[STYLE]), atomic_exchange(&link->opens_window, false), link->misses};
    Report report;
    if (!transfer(link, link->control, true, &poll, sizeof poll, SILENCE_S)) return false;
    if (!transfer(link, link->control, false, &report, sizeof report, SILENCE_S)) return false;
    if (report.status > STATUS_NO_STYLE) return false;
    if (report.size) {
        Styles *styles = styles_new(report.size);
        bool is_whole = styles && transfer(link, link->control, false, styles->bytes, styles->size, SILENCE_S);
        mutex_lock(&link->lock);
        bool is_taken = is_whole && link->epoch == link->attempt; /* or the host may have loaded others meanwhile */
        is_taken ? styles_replace(link, styles) : free(styles);
        mutex_unlock(&link->lock);
        if (!is_taken) return false;
    }
    link->status = report.status;
    link->settled_slot = report.settled_slot;
    return true;
}

static void rest(Link *link, int ticks) {
    remind_host(link);
    while (ticks-- && !link->quits) sleep_ms(TICK_MS);
}

/* From the greeting until either end gives up. It gives STATUS_READY if there was a session, and else the reason. */
static uint32_t run_session(Link *link, const char *door_path) {
    Door door;
    uint32_t reason = STATUS_NO_ANSWER;
    link->attempt = link->epoch;
    link->control = link->blocks = NO_SOCKET;
    if (read_file(door_path, &door, sizeof door) == sizeof door &&
        greet(link, &door, ROLE_CONTROL, &link->control, &reason) && send_styles(link) && poll_engine(link) &&
        greet(link, &door, ROLE_AUDIO, &link->blocks, &reason)) {
        link->session = link->attempt;
        do rest(link, POLL_TICKS);
        while (poll_engine(link));
        link->epoch++;
        while (link->in_block) sleep_ms(1);
        reason = STATUS_READY;
    }
    socket_close(link->control);
    socket_close(link->blocks);
    return reason;
}

/* One try: find an engine and stay with it, or else start one. It gives the status that follows. */
static uint32_t attend(Link *link, double *answered_at) {
    static _Atomic double launched_at = -1e9;
    static atomic_bool can_launch = true;
    char text[16384] = "", *words[MOST_WORDS + 1] = {0};
    size_t size = read_launch_file(text, sizeof text - 1), count = 0;
    for (size_t at = 0; at < size && count < MOST_WORDS; at += strlen(text + at) + 1) words[count++] = text + at;
    if (count < 2) return STATUS_NOT_INSTALLED;
    uint32_t reason = run_session(link, words[0]);
    if (reason == STATUS_READY) return *answered_at = seconds(), STATUS_STARTING;
    double waited_s = seconds() - *answered_at, before = launched_at;
    bool is_due = seconds() > before + (waited_s < STARTING_S ? RELAUNCH_S : STARTING_S) && !link->quits;
    if (is_due && atomic_compare_exchange_strong(&launched_at, &before, seconds())) can_launch = launch(words + 1);
    if (!can_launch && waited_s > RELAUNCH_S) return STATUS_NOT_INSTALLED;
    return waited_s < STARTING_S ? STATUS_STARTING : reason;
}

static void *keep(void *argument) {
    Link *link = argument;
    while (!link->is_needed && !link->quits) sleep_ms(TICK_MS); /* so that scanning starts nothing */
    for (double answered_at = seconds(); !link->quits; rest(link, RETRY_TICKS))
        link->status = attend(link, &answered_at);
    return NULL;
}

void keeper_start(Link *link) {
    if (!link->has_keeper && !(link->has_keeper = thread_start(&link->keeper, keep, link)))
        link->status = STATUS_NO_ANSWER;
}

void keeper_stop(Link *link) {
    link->quits = true;
    if (link->has_keeper) thread_join(link->keeper);
    link->has_keeper = link->quits = link->is_needed = false;
}
