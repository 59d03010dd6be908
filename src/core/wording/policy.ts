export const policyWords = {
  allowed: "The mode allows it.",
  readOnly: "the session is read-only.",
  write: "It changes files.",
  undeclared: "It makes a change outside the workspace's files.",
  command: "Commands run without a sandbox.",
  network: "It uses the network.",
  critical: "It is critical.",
};
