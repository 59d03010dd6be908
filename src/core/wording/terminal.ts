/** What the terminal or an editor says to the model on the user's behalf. */
export const terminalWords = {
  planAccepted: "Carry out the plan.",
  planEdited: (plan: string) => `Carry out the plan as I have edited it:\n\n${plan}`,
  planUnderDiscussion: "Your plan, as the user edited it",
  ownCommand: (command: string) => `The user ran: ${command}`,
  init:
    "Write AGENTS.md for this project, or improve it if there is one. First read the README, the manifests, the CI " +
    "settings, any other agent's instructions and some of the code. Give what a newcomer could not guess: the commands " +
    "to build, lint and test (one test too), the layout, and the conventions. State only what you found, in under 60 lines.",
  skill: (name: string, body: string, folder: string) =>
    `Follow the skill ${name}, whose folder is ${folder}.\n\n${body}`,
  arguments: (given: string) => `Arguments: ${given}`,
};
