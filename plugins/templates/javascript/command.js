export const describe = {
  describe(manifest) {
    manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION");
    manifest.command("COMMAND_NAME [NAME]", "Say hello");
  },
};

export const command = {
  command(context, invocation, plan) {
    plan.print(`Hello, ${invocation.value("NAME") ?? "world"}!`);
  },
};
