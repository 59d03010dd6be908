export { type AgUiEvent, type AgUiMessage, toAgUiMessages } from "./ag-ui.ts";
export { toUIMessages, type UIMessage } from "./ai-sdk.ts";
export type { ChatCall, ChatCallStatus, ChatMessage, ChatPart, Transcript } from "./messages.ts";
export { ChatRefusal, type ChatRequest, readChatRequest } from "./request.ts";
export { type StreamOptions, toAgUiEvents, toAgUiResponse, toUIMessageStreamResponse } from "./streams.ts";
export { type ChatPage, type WatchOptions, watchChat } from "./watch.ts";
