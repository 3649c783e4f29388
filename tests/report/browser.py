"""Headless Chromium, driven over a pipe by the DevTools protocol."""

import base64
import json
import os
import shutil
import signal
import subprocess

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chrome"])), None)
_FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-background-networking --no-first-run "
    "--disable-component-update --disable-dev-shm-usage --no-proxy-server --remote-debugging-pipe"
)
DESKTOP, PHONE = (1280, 720), (360, 640)
_CENTRE, _MIDDLE = "{block: 'center'}", "(b => [b.x + b.width / 2, b.y + b.height / 2])"
_KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36}
_KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


def _without_network():
    for prefix in (["unshare", "-n"], ["unshare", "-rn"]):
        probe = [*prefix, "true"]
        if shutil.which("unshare") and not subprocess.run(probe, capture_output=True).returncode:
            return prefix
    return []


class Browser:
    def __init__(self, profile):
        command = [*_without_network(), CHROMIUM, *_FLAGS.split(), f"--user-data-dir={profile}"]
        command.append("--host-resolver-rules=MAP * ~NOTFOUND")
        # Chromium reads the protocol from descriptor 3, and writes it to 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._pending, self._sent, self._session, self._events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(*DESKTOP)

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def call(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._sent:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._pending:
            chunk = self._process.stdout.read1(2**20)
            assert chunk, "Chromium ended"
            self._pending += chunk
        text, _, self._pending = self._pending.partition(b"\0")
        self._events.append(json.loads(text))
        return self._events[-1]

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def open(self, path, fragment=""):
        """Load it afresh, even if only the fragment differs."""
        for url in ("about:blank", path.as_uri() + fragment):
            self._events.clear()
            self.call("Page.navigate", url=url)
            while not self._seen("Page.loadEventFired"):
                self._receive()

    @property
    def errors(self):
        """Exceptions, and whatever the page's policy had to block."""
        return self._seen("Runtime.exceptionThrown", "Log.entryAdded")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]

    def ask(self, expression):
        options = {"returnByValue": True, "awaitPromise": True}
        answer = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        return self.ask(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})"
        )

    def click(self, selector):
        """With the mouse, so that what is covered or off the page cannot be clicked."""
        self.ask(f"document.querySelector({json.dumps(selector)}).scrollIntoView({_CENTRE})")
        x, y = self.each(selector, f"{_MIDDLE}(e.getBoundingClientRect())")[0]
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def settle(self):
        """A change of address is acted on in a later task."""
        self.ask("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def in_sight(self, selector):
        """For each, whether all of it is on the screen."""
        box = "(b => b.top >= 0 && b.left >= 0 && b.bottom <= innerHeight && b.right <= innerWidth)"
        return self.each(selector, f"{box}(e.getBoundingClientRect())")

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            event = {"key": key, "windowsVirtualKeyCode": _KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)
        self.settle()

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
