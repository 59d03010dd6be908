/** Why a server's catalogue withholds a tool. */
export const catalogueWords = {
  pending: (tool: string) => `${tool} awaits an admin's review.`,
  withdrawn: (tool: string) => `an admin has withdrawn ${tool}.`,
};
