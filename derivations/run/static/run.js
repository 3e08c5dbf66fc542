// The buttons under each block of Python. The editor and Python load only when asked for.
(() => {
  const here = document.currentScript.src;
  const { set } = document.currentScript.dataset;
  const key = `blr_ref:${location.pathname}`;
  let worker, running, codeMirror;

  function add(parent, tag, properties) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  function loadEditor() {
    // A plain script, since browsers refuse modules under file://.
    return (codeMirror ??= new Promise((onload, onerror) =>
      add(document.head, "script", { src: new URL("codemirror.js", here), onload, onerror }),
    ));
  }

  class Block {
    constructor(listing, index) {
      this.listing = listing;
      this.index = index;
      this.code = this.original = listing.querySelector("pre").textContent;
      this.box = Object.assign(document.createElement("div"), { className: "run" });
      listing.replaceWith(this.box);
      this.box.append(listing);
      const bar = add(this.box, "div", { className: "run-bar" });
      const button = (textContent, onclick) => add(bar, "button", { textContent, onclick });
      // One button for both, so that it keeps the keyboard's focus.
      this.go = button("Run", () => (running === this ? stop() : this.run()));
      this.editButton = button("Edit", async () => (await this.edit())?.focus());
      if (set) button("Run as script", () => this.run("starter.py"));
      if (set) button("Download", () => this.download());
      button("Reset", () => this.reset());
      this.status = add(this.box, "div", { className: "run-status", role: "status" });
      this.output = add(this.box, "div", { className: "run-output" });
      if (set) this.restore();
    }

    say(text) {
      this.status.textContent = text;
    }

    async edit() {
      try {
        await loadEditor();
      } catch {
        codeMirror = undefined;
        return this.say("The editor could not be loaded. Check your connection, and try again.");
      }
      if (this.view) return this.view;
      this.view = CodeMirror.editor(this.box, this.code, {
        label: "Python code. Shift+Enter runs it. Escape and then Tab leaves it.",
        onChange: (code) => this.change(code),
        onRun: () => this.run(),
      });
      this.listing.replaceWith(this.view.dom);
      this.editButton.remove();
      return this.view;
    }

    change(code) {
      this.code = code;
      if (!set) return;
      try {
        if (code === this.original) localStorage.removeItem(key);
        else localStorage.setItem(key, code);
      } catch {
        this.say("This browser does not let the page keep your work. Download it before you leave.");
      }
    }

    restore() {
      try {
        this.code = localStorage.getItem(key) ?? this.code;
      } catch {} // The first edit will say that nothing can be kept.
      if (this.code !== this.original) this.edit();
    }

    download() {
      const href = `data:text/x-python;charset=utf-8,${encodeURIComponent(this.code)}`;
      Object.assign(document.createElement("a"), { href, download: "starter.py" }).click();
    }

    reset() {
      if (set && this.code !== this.original && !confirm("Discard your work on this set?")) return;
      if (running === this) stop();
      this.view?.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert: this.original } });
      this.change(this.original);
      this.output.replaceChildren();
      this.say("");
    }

    run(script = "check.py") {
      if (running) stop();
      this.output.replaceChildren();
      if (location.protocol === "file:") {
        return this.refuse(
          "Browsers do not start Python on a page opened as a file. Run “python -m http.server” " +
            "in the site's folder and open localhost:8000.",
        );
      }
      running = this;
      this.go.textContent = "Stop";
      this.say("Starting…");
      worker ??= Object.assign(new Worker(new URL("worker.js", here), { type: "module" }), {
        onmessage: ({ data }) => running?.[data.kind](data.content),
        onerror: (event) => running?.unavailable(event.message),
      });
      const code = blocks.slice(0, this.index + 1).map((block) => block.code);
      worker.postMessage({ blocks: code, set, script });
    }

    refuse(reason) {
      this.say(`${reason} Or work on your own computer: `);
      const { href } = document.querySelector(`article a[href$="${set ? `${set}.zip` : ".ipynb"}"]`);
      const textContent = set ? "download this set's files" : "download this lesson's notebook";
      add(this.status, "a", { href, textContent, download: "" }).after(".");
    }

    // The worker's messages, by their kind.

    progress(text) {
      this.say(text);
    }

    text(text) {
      const last = this.output.lastChild;
      const pre = last?.className === "run-text" ? last : add(this.output, "pre", { className: "run-text" });
      // A progress bar returns to the start of its line.
      if (text.includes("\r")) pre.textContent = (pre.textContent + text).replace(/.*\r(?!\n)/g, "");
      else pre.append(text);
    }

    picture(png) {
      add(this.output, "img", { src: `data:image/png;base64,${png}`, alt: "The figure that this code drew" });
    }

    error(textContent) {
      add(this.output, "pre", { className: "run-error", textContent });
    }

    done(failed) {
      finish();
      if (failed === undefined) return this.say(this.output.firstChild ? "Done." : "Done, with no error and nothing to show.");
      if (failed === this.index) return this.say("The code raised an error.");
      this.say("This block did not run, because an earlier one raised an error. ");
      add(this.status, "button", { textContent: `Go to block ${failed + 1}`, onclick: () => blocks[failed].reveal() });
    }

    unavailable(detail) {
      stop();
      this.refuse("Python could not be loaded. It needs a network connection: check yours, and press Run again.");
      if (detail) this.error(detail);
    }

    crashed(detail) {
      stop();
      this.say("Python crashed, perhaps for lack of memory. Run starts it afresh.");
      this.error(detail);
    }

    reveal() {
      this.box.closest("details")?.setAttribute("open", "");
      this.go.focus({ preventScroll: true });
      this.box.scrollIntoView({ block: "center" });
    }
  }

  function finish() {
    running.go.textContent = "Run";
    running = undefined;
  }

  function stop() {
    worker.onmessage = null;
    worker.terminate();
    worker = undefined;
    running.say("Stopped.");
    finish();
  }

  const listings = document.querySelectorAll(`${set ? "#work-in-the-browser" : "article"} .highlight-python`);
  const blocks = [...listings].map((listing, index) => new Block(listing, index));
})();
