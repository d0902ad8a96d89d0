// A ctask plugin. Each hook in wit/world.wit is an object with one method.

export const describe = {
  describe(manifest) {
    manifest.identify("PLUGIN_NAME", "0.1.0", "Says hello in each new workspace");
  },
};

export const seed = {
  seed(context, plan) {
    plan.addFile("hello.md", `Hello, ${context.title()}!\n`);
  },
};

export const check = {
  check(context, checks) {
    checks.ok("ready to say hello");
  },
};
