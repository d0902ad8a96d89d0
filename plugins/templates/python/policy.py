from wit.exports.ctask.plugin_v1 import describe, policy
from wit.imports.ctask.plugin_v1.host import Context
from wit.imports.ctask.plugin_v1.plans import Manifest
from wit.imports.ctask.plugin_v1.policies import ToolCall


@describe.guest
class Describe:
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION")


@policy.guest
class Policy:
    def policy(self, context: Context, call: ToolCall) -> None:
        if "publish" in (call.command() or ""):
            call.deny("only a person publishes")
