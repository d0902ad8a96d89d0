// An opencode plugin that asks ctask before each tool call. The adapter defines SESSION above this line.
import { spawnSync } from "node:child_process";

export default async function guard() {
  return {
    async config(config) {
      config.enabled_providers = SESSION.providers ?? undefined;
    },

    // Throwing denies the call, and the model is told the message.
    async "tool.execute.before"({ tool }, { args }) {
      const [program, ...words] = SESSION.policyCommand;
      const { status, stdout, stderr } = spawnSync(program, words, { input: JSON.stringify({ tool, args }), encoding: "utf8" });
      if (status !== 0 || stdout) throw new Error(stdout || stderr || "denied, because ctask's policy did not answer");
    },
  };
}
