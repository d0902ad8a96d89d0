// An opencode plugin that passes the events of a session to ctask. The adapter defines SESSION above this line.
import { spawnSync } from "node:child_process";

// Synchronous, so that events arrive in order and none is lost when opencode exits.
function send(event) {
  const [program, ...args] = SESSION.hookCommand;
  spawnSync(program, args, { input: JSON.stringify(event), stdio: ["pipe", "ignore", "ignore"], timeout: 30_000 });
}

// What the adapter needs of a finished part of a message. Tool output can be huge.
function finished(part) {
  if (part.type === "step-finish" || (part.type === "text" && part.time?.end)) return part;
  if (part.type !== "tool" || !part.state.time?.end || part.state.time.compacted) return undefined;
  const { status, input, error } = part.state;
  return { type: part.type, tool: part.tool, state: { status, input, error } };
}

export default async function reporter({ client }) {
  const subagents = new Set();
  const busySubagents = new Set();
  const summaries = new Set();
  // What is typed is lost until the models have loaded.
  let isReady = false;
  function becomeReady() {
    if (!isReady) send({ type: "ready" });
    isReady = true;
  }
  setTimeout(becomeReady, 8000).unref();
  // Not awaited: opencode serves no request until its plugins have loaded.
  if (SESSION.opening) client.session.promptAsync(SESSION.opening);
  SESSION.opening = null;
  return {
    async "chat.message"({ sessionID }, { parts }) {
      if (subagents.has(sessionID)) return;
      send({ type: "asked", sessionID, parts: parts.filter((part) => part.type === "text" && !part.synthetic) });
    },

    async event({ event: { type, properties } }) {
      const { sessionID, info, part, error, status } = properties ?? {};
      if (type === "catalog.updated") {
        becomeReady();
      } else if (type === "permission.asked") {
        const { permission, patterns, metadata } = properties;
        send({ type: "permission", permission, patterns, command: metadata?.command });
      } else if (/^(permission|question)\./.test(type)) {
        send({ type: type.endsWith(".asked") ? "waiting" : "answered" });
      } else if (/^session\.(created|updated)$/.test(type) && info.parentID) {
        subagents.add(info.id);
      } else if (type === "session.status" && subagents.has(sessionID)) {
        busySubagents[status.type === "idle" ? "delete" : "add"](sessionID);
      } else if (type === "session.status" && status.type === "retry") {
        send({ type: "retry", message: status.message });
      } else if (type === "session.idle" && busySubagents.size > 0) {
        // The turn is not over. A subagent in the background starts another when it ends.
      } else if (type === "message.updated" && info.summary === true) {
        summaries.add(info.id);
      } else if (type === "message.part.updated") {
        const isOwn = !subagents.has(part.sessionID) && !summaries.has(part.messageID);
        if (isOwn && finished(part)) send({ type: "part", part: finished(part) });
      } else if (/^session\.(idle|error|compacted)$/.test(type) && !subagents.has(sessionID)) {
        send({ type, error });
      }
    },
  };
}
