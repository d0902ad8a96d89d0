from wit.exports.ctask.plugin_v1 import describe, observe
from wit.imports.ctask.plugin_v1.events import Notice
from wit.imports.ctask.plugin_v1.host import Context, Scope
from wit.imports.ctask.plugin_v1.plans import Manifest


@describe.guest
class Describe:
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION")
        manifest.observe("task.completed")
        manifest.state()


@observe.guest
class Observe:
    def observe(self, context: Context, notice: Notice) -> None:
        context.set_state(Scope.PLUGIN, "last", notice.summary())
