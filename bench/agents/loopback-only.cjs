// Preloaded into every contestant: one that is about to connect to any host but the provider's is stopped first.
const { Socket } = require("node:net");

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = typeof first === "object" ? first.host : second;
  if (host === "127.0.0.1") return connect.apply(this, args);
  console.error(`It tried to connect to ${host ?? first.path ?? first}.`);
  process.exit(1);
};
