const correct = "Correct its sandbox.";

/** Why a confined MCP server does not start, or was stopped. Each follows a colon. */
export const serverSandboxWords = {
  unavailable: (why: string) => `it must run in a sandbox, and there is none. ${why}`,
  orUnconfined: "or take sandbox out of the server's settings to run it with all your rights.",
  noSocat: "Granted hosts are reached through socat, which is not installed. Run sudo apt-get install socat.",
  missing: (path: string) => `its sandbox grants ${path}, which does not exist. Create it, or correct the path.`,
  linked: (path: string, real: string) =>
    `its sandbox grants ${path}, which a symlink leads to ${real}. Grant that path, if it is the one you mean.`,
  holdsHome: (path: string) => `its sandbox grants ${path}, which holds your whole home folder. Grant folders in it.`,
  system: (path: string) => `its sandbox grants ${path}, which belongs to the system. ${correct}`,
  legatos: (path: string) => `its sandbox grants ${path}, where Legato keeps its own state or settings. ${correct}`,
  hidden: (path: string) => `its sandbox grants ${path}, which policy hides. ${correct}`,
  protected: (path: string) => `its sandbox lets it write to ${path}, which is protected. Grant it under read.`,
  creatable: (path: string) =>
    `it could create ${path}, which git would run or take settings from. Create that file, or let it write to fewer folders.`,
  replaceableLink: (path: string) =>
    `it could replace the symlink ${path}, which git or policy follows. Put the real thing there, or let it write to fewer folders.`,
  outdated: (path: string) => `${path}, which it must be kept from, has appeared or changed, so it was stopped.`,
  beyondOrganisation: "Your organisation's policy does not list it.",
  /** This one follows the server's name. */
  refusedHost: (host: string, why = "If it should reach it, add it to hosts in the server's sandbox.") =>
    `was refused the host ${host}. ${why}`,
  grantHostWith: (command: string) => `If it should reach it, run \`${command}\`.`,
  /** The proxy's answer, which the server may pass on to the model. */
  refusal: (problem: string) => `This server ${problem}`,
};
