// The engine's key, which shows that a request comes from its owner. Whoever holds the port names the file, and may be
// another account. So only the key's own file is read, and the key goes only to the port that its engine has.

var Key = (function () {
    function read(path) {
        var file = new File(path, "read"), text = "";
        if (file.isopen) {
            text = file.eof ? String(file.readstring(Math.min(file.eof, 200))).trim() : "";
            file.close();
        }
        return text;
    }

    // The key in that file, "" if there is none to be had, or null if it is worth asking again.
    function find(path, port) {
        var folder = /^((?:[A-Za-z]:)?\/[^\/\\].*\/)osc\.key$/.exec(path), key = folder ? read(path) : "";
        if (!/^[0-9a-f]{32}$/.test(key)) {
            return "";
        }
        var own = Number(read(folder[1] + "port.txt"));
        if (own && own !== port) {
            throw new Error("Another program answers on port " + port + ". Set Port to " + own + ", under Advanced.");
        }
        return own ? key : null;
    }

    return {find: find};
}());
