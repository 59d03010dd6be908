/** The request certainly did not reach a tool. The message is the cause. */
export class NotSent extends Error {}

/** The server no longer knows our session, and so turned the request away unread. */
export class SessionExpired extends NotSent {}

/** The server turned the request away until a person signs in. */
export class SignInNeeded extends NotSent {}
