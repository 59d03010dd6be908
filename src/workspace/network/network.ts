import { lookup } from "node:dns/promises";
import { connect, type Socket } from "node:net";

/** Every look-up and connection goes through this, so that tests can stand in for the world. */
export interface Network {
  resolve(name: string): Promise<string[]>;
  /** Starts to connect. The socket emits `connect` or `error`. */
  connect(address: string, port: number): Socket;
}

export const systemNetwork: Network = {
  // With search domains and the hosts file, as the user's own programs would have it.
  resolve: async (name) => (await lookup(name, { all: true })).map(({ address }) => address),
  connect: (host, port) => connect({ host, port, noDelay: true, allowHalfOpen: true }),
};
