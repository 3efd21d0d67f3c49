export interface ServerLimits {
  readonly connections: number
  readonly connectionsPerClient: number
  /** Answers being worked out at once. Further requests get 41, which costs next to nothing. */
  readonly answersAtOnce: number
  /** From the TCP connection to the request's CRLF, the TLS handshake included. */
  readonly requestMs: number
  /** How long an answer may take to work out before the client gets 41. Below `stallMs`, which would only hang up. */
  readonly answerMs: number
  /** How long a response may make no progress. */
  readonly stallMs: number
  readonly responseMs: number
  /** How long a client may keep its side open after the response. */
  readonly lingerMs: number
}

export const SERVER_LIMITS: ServerLimits = {
  connections: 1024,
  connectionsPerClient: 128,
  // More than one client can ask for.
  answersAtOnce: 256,
  requestMs: 10_000,
  answerMs: 20_000,
  stallMs: 30_000,
  responseMs: 15 * 60_000,
  lingerMs: 2000,
}
