import { byteSize } from "./files.ts";

/** What a tool's description and schema say beyond the document's own words. */
export const openApiNotes = {
  deprecated: "Deprecated.",
  byDefault: (value: string) => `Default: ${value}.`,
  pattern: (pattern: string) => `Pattern: ${pattern}`,
  format: (format: string) => `Format: ${format}.`,
  sentAs: (mediaType: string) => `Sent as ${mediaType}.`,
  recursive: "Shaped like the value that holds it.",
};

export const openApiWords = {
  badSegment: (argument: string) =>
    `${argument} goes into the URL's path, so it cannot be empty or hold . or .. as a step.`,
  otherRoute: (operation: string) =>
    `With the slashes in its arguments, the server could take this call for ${operation}. Leave them out.`,
  badHeader: (argument: string) => `${argument} goes into a header, so it can hold only printable ASCII.`,
  takenKey: (argument: string, key: string) => `${argument} cannot have the key ${key}, which is another parameter.`,
  inexact: "A whole number above 9007199254740991 loses digits. Write it as a string, where the schema allows one.",
  noSecret: (name: string) => `The call was not sent, since the secret ${name} is not set. The user must set it.`,
  badSecret: (name: string) => `The secret ${name} holds characters that no key has. The user must correct it.`,
  badLogin: (name: string) => `The secret ${name} must be written as user:password. The user must correct it.`,
  unencrypted: (origin: string) =>
    `The call was not sent, since ${origin} would get its credentials unencrypted. The user must set baseUrl.`,
  noCredentials: (schemes: string[]) => `No credentials were sent. The user can give some for ${schemes.join(" or ")}.`,
  retryAfter: (when: string) => `Retry-After: ${when}`,
  notFollowed: (status: number, url: string) =>
    `The server answered ${status}, with a redirect that was not followed: ${url}`,
  binary: (type: string, bytes: number) => `[${byteSize(bytes)} of ${type || "binary data"}, which cannot be shown]`,
};
