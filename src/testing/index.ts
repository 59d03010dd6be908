export { extendsRequest } from "./extends-request.ts";
export { type ScriptedProvider, startScriptedProvider } from "./provider.ts";
export type { Piece, RecordedRequest, Reply, ScriptedFormat, ScriptedProviderOptions } from "./script.ts";
