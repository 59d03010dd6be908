/**
 * The chain that holds a tenant's changes of keys, stops, grants and settings. It is stored like a session, so that the
 * audit covers it, under a name that no session can have.
 */
export const ADMIN_LOG = ".admin";
