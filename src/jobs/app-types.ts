/** An object's values are `any` because TypeScript lets an `interface` pass for no other index signature. */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type JsonValue = string | number | boolean | null | JsonValue[] | { [key: string]: any }

/** A page that was fetched with success. */
export interface Document {
  /** In canonical form. */
  readonly url: string
  /** From 20 to 29. */
  readonly status: number
  /** The header after the status, such as `text/gemini; lang=en`. */
  readonly meta: string
  /** In lower case, without parameters. */
  readonly mediaType: string
  readonly body: Uint8Array
  /** The body, decoded by its charset. Only text, XML and JSON have it. */
  readonly text?: string
}

/** A line of results.jsonl. The result is as JSON has it, except that bytes are bytes again. */
export interface PageResult<Result = JsonValue> {
  readonly url: string
  readonly result: Result
  /** What the job's keywords and patterns matched, if it has them beside `processDocument`. */
  readonly matches?: { keywords: Record<string, number>; patterns: Record<string, string[]> }
}

type Awaitable<Value> = Value | Promise<Value>

/** What an app may export. */
export interface App<Result = JsonValue | Uint8Array> {
  /** Gets the bytes of the job's `data` file, each time the app is started. */
  initialize?(data: Uint8Array): Awaitable<void>
  /** Chooses the links to crawl from a page. They may be relative, and `follow` and `depth` still apply. */
  parseLinks?(document: Document, defaultLinks: string[]): Awaitable<string[]>
  /** Gives a page's result, or nothing. */
  processDocument?(document: Document): Awaitable<Result | undefined>
  /** Gives summary.json, once the crawl has ended. The app is started afresh for it. */
  finish?(results: Iterable<PageResult<Result>>): Awaitable<JsonValue>
}
