export const packWords = {
  isLoaded: "Legato runs this file as a tool pack, outside the sandbox.",
};
