export const describe = {
  describe(manifest) {
    manifest.identify("PLUGIN_NAME", "0.1.0", "DESCRIPTION");
    manifest.trigger("new-day");
  },
};

export const source = {
  source(context, poll) {
    poll.emit("new-day", String(Math.floor(Date.now() / 86_400_000)), "{}");
  },
};
