"""A ctask plugin. Each hook in wit/world.wit is a class with one method."""

from wit_world import exports
from wit_world.imports.host import Context
from wit_world.imports.plans import Checks, Manifest, SeedPlan


class Describe(exports.Describe):
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "Says hello in each new workspace")


class Seed(exports.Seed):
    def seed(self, context: Context, plan: SeedPlan) -> None:
        plan.add_file("hello.md", f"Hello, {context.title()}!\n")


class Check(exports.Check):
    def check(self, context: Context, checks: Checks) -> None:
        checks.ok("ready to say hello")
