from wit_world import exports
from wit_world.imports.events import Poll
from wit_world.imports.host import Context, now
from wit_world.imports.plans import Manifest


class Describe(exports.Describe):
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION")
        manifest.trigger("new-day")


class Source(exports.Source):
    def source(self, context: Context, poll: Poll) -> None:
        poll.emit("new-day", str(now() // 86_400_000), "{}")
