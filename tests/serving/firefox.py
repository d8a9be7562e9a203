"""The Firefox on the PATH, kept off the network. Playwright drives only its own build of it."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.serving.support import until
from tests.support import missing

PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.folderList": 2,  # the one that is named below
}


class Tab:
    """As much of WebDriver BiDi as a test needs."""

    def __init__(self, socket):
        self._socket = socket
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def wait_for(self, expression):
        until(lambda: self._evaluate(f"Boolean({expression})")["value"])

    def click(self, selector):
        element = self._find(selector, visible=True)
        origin = {"type": "element", "element": element}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self._call("input.performActions", context=self._context, actions=[mouse])

    def choose(self, selector, path):
        element = self._find(selector, visible=False)
        self._call("input.setFiles", context=self._context, element=element, files=[str(path)])

    def _find(self, selector, *, visible):
        element = f"document.querySelector({json.dumps(selector)})"
        self.wait_for(f"{element}?.checkVisibility()" if visible else element)
        self._evaluate(f"{element}.scrollIntoView({{block: 'center'}})")
        return {"sharedId": self._evaluate(element)["sharedId"]}

    def _evaluate(self, expression):
        where = {"target": {"context": self._context}, "awaitPromise": False}
        return self._call("script.evaluate", expression=expression, **where)["result"]

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self._socket.recv(60))
        assert answer["type"] == "success", answer
        return answer["result"]


@contextmanager
def firefox(folder):
    """Its profile and its downloads go in `folder`."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        missing("no firefox on the PATH")
    (profile := folder / "profile").mkdir()
    preferences = PREFERENCES | {"browser.download.dir": str(folder)}
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile]
    with subprocess.Popen([*command, "--remote-debugging-port", "0"]) as process:
        try:
            address = profile / "WebDriverBiDiServer.json"
            until(lambda: address.exists() and address.stat().st_size)
            port = json.loads(address.read_text())["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
