export const describe = {
  describe(manifest) {
    manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION");
    manifest.observe("task.completed");
    manifest.state();
  },
};

export const observe = {
  observe(context, notice) {
    context.setState("plugin", "last", notice.summary());
  },
};
