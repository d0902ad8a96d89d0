from wit_world import exports
from wit_world.imports.host import Context
from wit_world.imports.plans import Manifest
from wit_world.imports.policies import ToolCall


class Describe(exports.Describe):
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION")


class Policy(exports.Policy):
    def policy(self, context: Context, call: ToolCall) -> None:
        if "publish" in (call.command() or ""):
            call.deny("only a person publishes")
