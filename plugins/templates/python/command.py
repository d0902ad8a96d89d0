from wit.exports.ctask.plugin_v1 import command, describe
from wit.imports.ctask.plugin_v1 import commands, host, plans


@describe.guest
class Describe:
    def describe(self, manifest: plans.Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION")
        manifest.command("COMMAND_NAME [NAME]", "Say hello")


@command.guest
class Command:
    def command(self, context: host.Context, invocation: commands.Invocation, plan: commands.CommandPlan) -> None:
        plan.print(f"Hello, {invocation.value('NAME') or 'world'}!")
