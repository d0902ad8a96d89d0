from wit_world import exports
from wit_world.imports.events import Notice
from wit_world.imports.host import Context, Scope
from wit_world.imports.plans import Manifest


class Describe(exports.Describe):
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION")
        manifest.observe("task.completed")
        manifest.state()


class Observe(exports.Observe):
    def observe(self, context: Context, notice: Notice) -> None:
        context.set_state(Scope.PLUGIN, "last", notice.summary())
