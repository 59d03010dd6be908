/** Environment variables. They are passed in, since one process serves many tenants. */
export type Environment = Readonly<Record<string, string | undefined>>;
