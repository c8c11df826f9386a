// The conversation with the engine, over UDP. Any packet may be lost, so each beat asks again for what is unknown.

// `hooks` has send(words), listen(port), styles(names) and changed().
function Link(hooks) {
    var FIRST_PORT = 18000, PORTS = 1000, BEATS_TO_OFF = 3, BEATS_TO_FORGET = 75;
    var BEATS_FOR_KEY = 25; // 10 s, in which an engine that answers has long since written its files
    var link = this, me = "live-" + Date.now().toString(36) + Math.floor(Math.random() * 1e9).toString(36);
    var port = 0, unanswered = 0, serial = 0;
    var revision = null, listing = null;
    var enginePort = 0, key = null, refusedKey = null; // the key is null until it is known, and while nothing needs it

    link.state = "searching"; // then "off", or what the engine says of itself
    link.jobs = [];

    function newId() {
        return me + "-" + (++serial);
    }

    function send(verb, id, words) {
        hooks.send(["/retimbre/" + verb, id].concat(words || [], "reply_port", port));
    }

    // A port that is taken just stays silent, so silence is a reason to try another.
    function move() {
        port = FIRST_PORT + Math.floor(Math.random() * PORTS);
        hooks.listen(port);
    }

    function list() {
        if (key === null) {
            send("key", me);
        } else {
            send("presets", listing.id, ["first", listing.first].concat(key ? ["key", key] : []));
        }
    }

    function end(job, outcome, value, number) {
        link.jobs.splice(link.jobs.indexOf(job), 1);
        key = link.jobs.length ? key : null;
        if (!job.cancelled) {
            job.ended(outcome, value, number);
        }
    }

    function pong(state, library) {
        unanswered = 0;
        link.state = state;
        if (library !== revision) {
            revision = library;
            listing = {id: newId(), names: [], first: 0};
            list();
        }
    }

    function preset(index, count, name) {
        listing.names[index] = String(name);
        while (listing.first < count && listing.names[listing.first] !== undefined) {
            listing.first++;
        }
        if (listing.first >= count) {
            hooks.styles(listing.names.slice(0, count));
            listing = null;
            key = link.jobs.length ? key : null;
        }
    }

    // Send the job's next request, or ask for the key that it needs.
    function pursue(job) {
        if (job.cancelled && !job.isSent) {
            end(job);
        } else if (key === null) {
            send("key", me);
        } else if (job.pages) {
            send("notes", job.id, job.pages[job.page].concat(key ? ["key", key] : []));
        } else {
            var verb = !job.isSent ? job.verb : job.cancelled ? "cancel" : "status";
            send(verb, job.id, (job.isSent ? [] : job.words).concat(key ? ["key", key] : []));
            job.isSent = true;
        }
    }

    function takeKey(path) {
        try {
            key = Key.find(path, enginePort);
            if (key && key === refusedKey) {
                throw new Error("The engine refuses its own key. Restart it, and try again.");
            }
            if (key !== null) {
                link.jobs.slice().forEach(pursue);
            }
        } catch (problem) {
            link.jobs.slice().forEach(function (job) {
                end(job, "error", problem.message);
            });
        }
    }

    function news(job, kind, words) {
        if (kind === "error" && words[0] === "bad_key") { // each start of the engine has a new one
            refusedKey = key || refusedKey;
            key = null;
        } else if (kind === "error" && words[0] === "unknown_job" && !job.accepted && !job.cancelled) {
            job.isSent = false;
            pursue(job);
        } else if (kind === "noted" && job.pages && words[0] !== job.page) {
            job.page = words[0];
            if (job.page >= job.pages.length) {
                job.pages = null;
                job.words[0] = String(words[1]);
            }
            pursue(job);
        } else if (kind === "error") {
            end(job, "error", words[0] === "unknown_job" ? "The engine was restarted. Try again." : String(words[1]));
        } else if (kind === "done" || kind === "cancelled") {
            end(job, kind, String(words[0]), words[1]);
        } else if (kind === "queued" || kind === "progress") {
            job.accepted = true;
            job.progress = kind === "progress" ? {fraction: words[0], stage: words[1], left: words[2]} : null;
        }
    }

    link.isOn = function () {
        return link.state !== "off" && link.state !== "searching";
    };

    // Call it two or three times a second. Beats are counted, not seconds, so that a stall of Live is no alarm.
    link.beat = function () {
        if (unanswered >= BEATS_TO_OFF) {
            link.state = "off";
        }
        if (!port || (unanswered && unanswered % BEATS_TO_OFF === 0)) {
            move();
        }
        unanswered++;
        send("ping", me);
        if (listing) {
            list();
        }
        link.jobs.slice().forEach(function (job) {
            if (key === null && unanswered === 1) {
                job.keyless++;
            }
            if (unanswered > BEATS_TO_FORGET) {
                end(job, "error", "The engine stopped before it finished. Start it, and try again.");
            } else if (job.keyless > BEATS_FOR_KEY) {
                end(job, "error", "Cannot read the engine's key. Run \"retimbre stop\", and start the engine again.");
            } else {
                pursue(job);
            }
        });
        hooks.changed();
    };

    // Another device may share the port, so only our own ids count.
    link.hear = function (address, id, words) {
        var kind = String(address).replace("/retimbre/", "");
        if (kind === "pong" && id === me) {
            pong(words[1], words[3]);
        } else if (kind === "key" && id === me && key === null && (link.jobs.length || listing)) {
            takeKey(String(words[0]));
            if (listing && key !== null) {
                list();
            }
        } else if (kind === "error" && listing && id === listing.id) {
            key = null;
        } else if (kind === "preset" && listing && id === listing.id) {
            preset(words[0], words[1], words[2]);
        }
        link.jobs.filter(function (job) {
            return job.id === id;
        }).forEach(function (job) {
            news(job, kind, words);
        });
        hooks.changed();
    };

    // `ended` is given "done" with its two values, "error" and its text, or "cancelled". A MIDI clip's `pages` go
    // first, and the file that the engine makes of them takes the place of the first word.
    link.submit = function (verb, words, title, ended, pages) {
        var job = {id: newId(), verb: verb, words: words.concat("from", "Live"), title: title, ended: ended};
        job.pages = pages;
        job.page = 0;
        job.keyless = 0; // the beats in which the engine answered, and its key was not to be had
        link.jobs.push(job);
        pursue(job);
        hooks.changed();
        return job;
    };

    link.cancel = function () {
        link.jobs.slice().forEach(function (job) {
            job.cancelled = true;
            pursue(job);
        });
        hooks.changed();
    };

    link.talkTo = function (number) {
        key = number === enginePort ? key : null;
        enginePort = number;
    };
}
