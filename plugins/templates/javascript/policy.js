export const describe = {
  describe(manifest) {
    manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION");
  },
};

export const policy = {
  policy(context, call) {
    if (call.command()?.includes("publish")) call.deny("only a person publishes");
  },
};
