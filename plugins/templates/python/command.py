from wit_world import exports
from wit_world.imports import commands, host, plans


class Describe(exports.Describe):
    def describe(self, manifest: plans.Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION")
        manifest.command("COMMAND_NAME [NAME]", "Say hello")


class Command(exports.Command):
    def command(self, context: host.Context, invocation: commands.Invocation, plan: commands.CommandPlan) -> None:
        plan.print(f"Hello, {invocation.value('NAME') or 'world'}!")
