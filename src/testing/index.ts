export { extendsRequest } from "./extends-request.ts";
export { type ScriptedProvider, startScriptedProvider } from "./provider.ts";
export type {
  Piece,
  RecordedImage,
  RecordedRequest,
  Reply,
  ScriptedFormat,
  ScriptedProviderOptions,
} from "./script.ts";
export { type Simulation, type SimulationOptions, simulate } from "./simulator/simulate.ts";
