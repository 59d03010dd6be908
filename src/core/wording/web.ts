import { plural } from "../text.ts";
import { byteSize } from "./files.ts";

export const webDescriptions = {
  fetch_url: "Read a web page.",
  web_search: "Search the web.",
};

export const networkWords = {
  denied: (host: string) => `Policy denies connections to ${host}.`,
  deniedAddress: (host: string, address: string) => `${host} leads to the address ${address}. Policy denies it.`,
  unlisted: (host: string) => `${host} is not an allowed host. The user can add it to network.allow in the policy.`,
  notPublic: (host: string, address: string, kind: string) =>
    `${host} leads to the ${kind} address ${address}. The user can add that address to network.allow in the policy.`,
  unreachable: (host: string, cause: string) => `The connection to ${host} failed: ${cause}`,
  noSuchName: "there is no such host.",
  noAnswer: "it did not answer.",
  upstreamRefused: (status: number) => `the user's own proxy answered ${status}.`,
  tooManyConnections: (most: number) => `The proxy keeps at most ${most} connections open. Use fewer at once.`,
  badRequest: "This proxy takes CONNECT host:port, or a request for a whole http:// URL.",
};

export const fetchWords = {
  badUrl: "The URL is not valid. Write it in full, like https://example.com/page.",
  urlTooLong: (most: number) => `The URL is longer than ${plural(most, "character")}.`,
  badScheme: "Only http and https URLs can be fetched.",
  credentials: "The URL holds a user name or password. Leave them out.",
  badRedirect: (problem: string) => `The page redirects to a URL that cannot be followed. ${problem}`,
  redirectsAway: (url: string) => `[The page redirects to another host. To go on, fetch ${url} ]`,
  redirectDenied: (host: string) => `The page redirects to ${host}, which policy denies.`,
  tooManyRedirects: (most: number) => `The page still redirects after ${plural(most, "redirect")}.`,
  redirected: (url: string) => `[Redirected to ${url} ]`,
  status: (status: number, text: string) => `The server answered ${status}${text ? `: ${text}` : "."}`,
  timedOut: (ms: number) => `No whole answer came within ${ms / 1000} s.`,
  stopped: "The request was stopped before it finished.",
  unknownCompression: (name: string) => `The answer is compressed as ${name}, which cannot be read.`,
  binary: (type: string) => `The answer is binary${type ? ` (${type})` : ""}, and cannot be shown as text.`,
  tooIntricate: "The page's HTML is too intricate to turn into text.",
  empty: "[The page has no text.]",
  cut: (bytes: number) => `[Only the first ${byteSize(bytes)} were read.]`,
  fetched: (bytes: number) => `fetched ${byteSize(bytes)}`,
  notFollowed: "redirected to another host",
};

export const webSearchWords = {
  badQuery: (most: number) => `The query must have 1 to ${most} characters.`,
  noKey: (variable: string) => `Search needs a key. The user must set ${variable}.`,
  badKey: (variable: string) => `The search key holds characters that no key has. The user must correct ${variable}.`,
  keyRefused: (status: number, variable: string) =>
    `The search service answered ${status}. The user should check the key in ${variable}.`,
  jsonDisabled: "SearXNG answered 403. The user must add json to search.formats in its settings.yml.",
  redirects: "The search service redirects. The user must give its final URL in the settings.",
  unreadable: "The search service's answer holds no results list. The user should check its URL in the settings.",
  hiddenKey: "[key]",
  nothing: "No results.",
};

export const hiddenWords = {
  entry: (name: string) => `${name} (hidden by policy)`,
  folder: (path: string) => `${path} is hidden by policy.`,
};
