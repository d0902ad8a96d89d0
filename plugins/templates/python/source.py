from wit.exports.ctask.plugin_v1 import describe, source
from wit.imports.ctask.plugin_v1.events import Poll
from wit.imports.ctask.plugin_v1.host import Context, now
from wit.imports.ctask.plugin_v1.plans import Manifest


@describe.guest
class Describe:
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION")
        manifest.trigger("new-day")


@source.guest
class Source:
    def source(self, context: Context, poll: Poll) -> None:
        poll.emit("new-day", str(now() // 86_400_000), "{}")
