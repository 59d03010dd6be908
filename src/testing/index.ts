export { extendsRequest } from "./extends-request.ts";
export { type ScriptedProvider, startScriptedProvider } from "./provider.ts";
export type {
  HttpReply,
  Piece,
  RecordedImage,
  RecordedRequest,
  Reply,
  ScriptedFormat,
  ScriptedProviderOptions,
  StreamedReply,
} from "./script.ts";
export { type Simulation, type SimulationOptions, simulate } from "./simulation.ts";
