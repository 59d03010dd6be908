import { type Container, type ContainerPlan, startContainer } from "./container.ts";

const firstProxyPort = 31_280;
const proxyPorts = 1000;

/** One use of a session's network, by a job or a command. */
export interface Membership {
  /** A command line that runs the program after it in that network. */
  enter: string[];
  /** Each member has a proxy of its own, so that a result names only the hosts that its command reached. */
  proxyPort: number;
  leave(): void;
}

interface Network {
  holder: Promise<Container>;
  members: number;
  joined: number;
}

/**
 * While a session has jobs, they and its commands share one private loopback network, so that a command can reach a
 * job's server. An idle process holds the namespace, and the others enter it with `nsenter`.
 */
export class SharedNetworks {
  private readonly networks = new Map<string, Network>();

  constructor(
    private readonly holder: Pick<ContainerPlan, "bwrap" | "bash" | "options">,
    private readonly nsenter: string | undefined,
  ) {}

  /** Nothing, if the session has no network yet and `create` is false, or if this machine cannot share one. */
  async join(session: string, create: boolean): Promise<Membership | undefined> {
    const network = this.networks.get(session) ?? (create && this.nsenter ? this.open(session) : undefined);
    if (!network) return undefined;
    network.members++;
    const leave = () => {
      if (--network.members > 0) return;
      this.networks.delete(session);
      network.holder.then((holder) => holder.kill("SIGKILL")).catch(() => {});
    };
    try {
      const enter = this.enter(await network.holder);
      return { enter, proxyPort: firstProxyPort + (network.joined++ % proxyPorts), leave };
    } catch {
      leave();
      return undefined;
    }
  }

  private open(session: string): Network {
    const network = { holder: this.startHolder(), members: 0, joined: 0 };
    this.networks.set(session, network);
    return network;
  }

  private async startHolder(): Promise<Container> {
    const holder = await startContainer({ ...this.holder, script: "exec /bin/sleep 999999999", hostsOthers: true });
    try {
      // Some systems allow a user namespace but not a second one inside it.
      await (await startContainer({ ...this.holder, script: "", enter: this.enter(holder) })).ended;
      return holder;
    } catch (error) {
      holder.kill("SIGKILL");
      throw error;
    }
  }

  private enter({ pid }: Container): string[] {
    return [this.nsenter ?? "", "--target", String(pid), "--user", "--net", "--preserve-credentials", "--"];
  }
}
