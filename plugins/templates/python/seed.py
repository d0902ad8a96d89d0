"""A ctask plugin. Each hook in wit/world.wit is a class with one method."""

from wit.exports.ctask.plugin_v1 import check, describe, seed
from wit.imports.ctask.plugin_v1.host import Context
from wit.imports.ctask.plugin_v1.plans import Checks, Manifest, SeedPlan


@describe.guest
class Describe:
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("PLUGIN_NAME", "0.1.0", "Says hello in each new workspace")


@seed.guest
class Seed:
    def seed(self, context: Context, plan: SeedPlan) -> None:
        plan.add_file("hello.md", f"Hello, {context.title()}!\n")


@check.guest
class Check:
    def check(self, context: Context, checks: Checks) -> None:
        checks.ok("ready to say hello")
