// The device's script: what its controls do and what it shows. scripts/build_device.py joins the other files to it,
// declares FRONT_ROW, and makes the patcher around them. All of it is ES5, for Max's `js`.

inlets = 1;
outlets = 12;

var TO = {sender: 0, receiver: 1, activity: 2, message: 3, progress: 4, seed: 5, device: 10, advanced: 11};
var PLAIN_STAGES = {phase: "finishing"}, MAX_TITLE = 24;
var TICK_MS = 100, TICKS_A_BEAT = 4, STORED = "v1:", NEW_SEEDS = 9999, MIN_LOOP_S = 0.1, MAX_NAME = 60;

var clock = null, ticks = 0, shown = {};
var styles = [], settings = {};
// Each has its `chosen` style's name, the outlets to its menu and its store, and perhaps an item for no style.
var menus = {style: {chosen: "", menu: 6, store: 7, none: []}, ramp: {chosen: "", menu: 8, store: 9, none: [""]}};
var originals = {}, lastOriginal = null, lastResult = "";

var link = new Link({
    send: function (words) {
        outlet(TO.sender, words);
    },
    listen: function (port) {
        outlet(TO.receiver, "port", port);
    },
    styles: function (names) {
        styles = names;
        showMenus();
    },
    changed: showActivity
});

function show(where, value) {
    if (shown[where] !== value) {
        shown[where] = value;
        outlet(where, "set", value);
    }
}

function say(line) {
    show(TO.message, line);
}

function firstCharacters(text, count) {
    return text.slice(0, count).replace(/[\ud800-\udbff]$/, "");
}

// The activity has one line, and a long name would push the rest out of it.
function shortened(title) {
    return title.length > MAX_TITLE ? firstCharacters(title, MAX_TITLE - 3) + "..." : title;
}

function describeWork(jobs) {
    var running = jobs.filter(function (job) {
        return job.progress;
    });
    var job = running[running.length - 1] || jobs[0], progress = job.progress || {stage: "waiting", fraction: 0};
    show(TO.progress, Math.round(100 * progress.fraction));
    var stage = job.cancelled ? "cancelling" : PLAIN_STAGES[progress.stage] || progress.stage;
    return shortened(job.title) + ": " + stage + (progress.left >= 0 ? ", " + Math.ceil(progress.left) + " s left" : "") +
        (jobs.length > 1 ? " (and " + (jobs.length - 1) + " more)" : "");
}

function showActivity() {
    if (link.isOn() && link.jobs.length) {
        show(TO.activity, describeWork(link.jobs));
        return;
    }
    show(TO.progress, 0);
    show(TO.activity, Placing.current() ? shortened(Placing.current()) + ": waiting for Live" : {
        searching: "Looking for the engine",
        off: "Engine off. Run \"retimbre serve --detach\" in a terminal.",
        loading: "The engine is loading"
    }[link.state] || "Ready");
}

// A setting that is folded away still acts, so the button counts them. The seed has a button of its own.
function showAdvanced() {
    var moved = Object.keys(settings).filter(function (name) {
        return FRONT_ROW.indexOf(name) < 0 && name !== "seed";
    }).length;
    if (shown[TO.advanced] !== moved) {
        shown[TO.advanced] = moved;
        ["text", "texton"].forEach(function (state) {
            outlet(TO.advanced, state, "Advanced" + (moved ? " (" + moved + ")" : ""));
        });
    }
}

// The styles, after the remembered one if the engine lacks it: a Set never changes its style unasked.
function namesIn(menu) {
    return menu.none.concat(menu.chosen && styles.indexOf(menu.chosen) < 0 ? menu.chosen : [], styles);
}

function showMenus() {
    [menus.style, menus.ramp].forEach(function (menu) {
        outlet(menu.menu, "clear");
        namesIn(menu).forEach(function (name) {
            // A menu reads an item that starts with one of these as a divider, or as greyed out.
            var label = name.replace(/^(?=[-(<])/, "\u00a0"), isMissing = styles.length && styles.indexOf(name) < 0;
            outlet(menu.menu, "append", name ? label + (isMissing ? " (missing)" : "") : "No ramp");
        });
        outlet(menu.menu, "set", Math.max(namesIn(menu).indexOf(menu.chosen), 0));
    });
}

function remember(menu, name) {
    menu.chosen = name;
    outlet(menu.store, STORED + encodeURIComponent(name));
    showMenus();
}

function requireEngine() {
    if (!link.isOn()) {
        throw new Error("The engine is off, or it is on another port than the one set under Advanced.");
    }
}

// Times go as text, because OSC's floats are too coarse to name a sample.
function regionOf(clip) {
    return ["start", clip.start.toFixed(6), "end", clip.end.toFixed(6)];
}

var NOT_IMPROVED = " Learning did not improve it, so it plays on the sampler.";

function submit(verb, words, title, done, pages) {
    say(" ");
    link.submit(verb, words, title, function (outcome, value, number) {
        if (outcome === "done") {
            done(value, number);
        } else {
            say(outcome === "error" ? value : "Cancelled.");
        }
    }, pages);
}

function stylize(original) {
    if (!menus.style.chosen && styles.length) {
        remember(menus.style, styles[0]);
    }
    var style = menus.style.chosen, ramp = menus.ramp.chosen;
    if (!style) {
        throw new Error("The list of styles has not come yet. Try again.");
    }
    var folder = Clips.resultsFolder(), clip = JSON.parse(JSON.stringify(original));
    clip.style = style;
    // A tail needs silence to ring into, so then the result is the region alone, and not the whole file.
    clip.tail = clip.notes || clip.looping || settings.loop === "on" ? 0 : Number(settings.tail || 0);
    var words = [clip.file, style].concat(
        clip.notes ? [] : ["keep_length", clip.tail ? 0 : 1].concat(regionOf(clip)),
        folder ? ["output", folder] : [],
        ramp ? ["blend", ramp, "curve", "blend=" + clip.start.toFixed(6) + ":0," + clip.end.toFixed(6) + ":1"] : []
    );
    Object.keys(settings).forEach(function (name) {
        words.push(name, settings[name]);
    });
    if (!settings.loop && clip.isOneLoop && clip.end - clip.start > MIN_LOOP_S) {
        words.push("loop", "on");
    }
    lastOriginal = original;
    submit("stylize", words, clip.name, function (path) {
        lastResult = path;
        Placing.place(path, clip, link, function (line, file) {
            if (file) {
                originals[file] = original;
            }
            say(line);
        });
    }, clip.notes && Notes.pages(clip));
}

function freeName(wanted) {
    var taken = styles.map(function (name) {
        return name.toLowerCase();
    });
    var stem = firstCharacters(wanted.replace(/\s+/g, " "), MAX_NAME).trim(), name = stem;
    for (var n = 2; taken.indexOf(name.toLowerCase()) >= 0; n++) {
        name = stem + " " + n;
    }
    return name;
}

var BUTTONS = {
    stylize: function () {
        requireEngine();
        stylize(Clips.describe(Clips.selected()));
    },
    // With a result selected, its original is meant: another take, not a take of a take. Comping may have replaced it.
    reseed: function () {
        requireEngine();
        var selected = Clips.selected(), clip = selected || !lastOriginal ? Clips.describe(selected) : null;
        var original = clip ? originals[clip.file] : lastOriginal;
        var seed = 1 + ((settings.seed || 0) + Math.floor(Math.random() * (NEW_SEEDS - 1))) % NEW_SEEDS;
        count("seed", seed);
        outlet(TO.seed, seed);
        stylize(original ? Clips.again(original) || original : clip);
    },
    learn: function () {
        requireEngine();
        var clip = Clips.describe(Clips.selected()), name = freeName(clip.name);
        if (clip.notes) {
            throw new Error("A MIDI clip has no sound to learn. Select an audio clip.");
        }
        var words = [name, clip.file].concat(regionOf(clip));
        submit("train", words, "Learning " + name, function (learned, staysInstant) {
            remember(menus.style, learned);
            say("Learned " + learned + ", which is now the style." + (staysInstant ? NOT_IMPROVED : ""));
        });
    },
    cancel: function () {
        say(link.jobs.length ? "Cancelled." : "There is nothing to cancel.");
        link.cancel();
    },
    reveal: function () {
        if (!lastResult) {
            throw new Error("There is no result yet.");
        }
        var folder = Clips.folderOf(lastResult).split("/").map(encodeURIComponent).join("/");
        max.launchbrowser("file://" + folder.replace(/^([A-Za-z])%3A/, "/$1:"));
        say(lastResult);
    }
};

function tick() {
    if (ticks++ % TICKS_A_BEAT === 0) {
        link.beat();
    }
    Placing.tick();
    Lom.release();
    showActivity();
}

// The messages that the patcher sends follow.

// The Live API works from here on. It comes again whenever a preset is loaded or the device is saved.
function ready() {
    if (!clock) {
        clock = new Task(tick, this);
        clock.interval = TICK_MS;
        clock.repeat();
        say("Select a clip, choose a style, and press Stylize.");
    }
    showMenus();
    showActivity();
}

function press(button) {
    try {
        if (clock) {
            BUTTONS[button]();
        }
    } catch (problem) {
        say(problem.message);
    }
    Lom.release();
}

// Every control's first position is Auto. It sends nothing, which leaves the setting to the style.
function choice(name, value, position) {
    if (position) {
        settings[name] = value;
    } else {
        delete settings[name];
    }
    showAdvanced();
}

function dial(name, low, step, position) {
    choice(name, (low + step * (position - 1)).toFixed(4), position);
}

function option(name, item) {
    choice(name, item, item !== "Auto");
}

function count(name, number) {
    choice(name, Math.round(number), Math.round(number));
}

function fold(folded, unfolded, isOpen) {
    outlet(TO.device, "setwidth", isOpen ? unfolded : folded);
}

function enginePort(number) {
    outlet(TO.sender, "port", Math.round(number));
    link.talkTo(Math.round(number));
}

function pick(name, index) {
    if (namesIn(menus[name])[index] !== undefined) {
        remember(menus[name], namesIn(menus[name])[index]);
    }
}

function stored(name, value) {
    menus[name].chosen = String(value).indexOf(STORED) === 0 ? decodeURIComponent(value.slice(STORED.length)) : "";
    showMenus();
}

function reply(address, id) {
    if (clock) {
        link.hear(address, id, arrayfromargs(arguments).slice(2));
    }
}

function notifydeleted() {
    if (clock) {
        clock.cancel();
    }
}
