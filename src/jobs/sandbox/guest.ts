// These functions run inside the sandbox, which gets their source text. They can use nothing else from this process.
import type { App, Document, PageResult } from '../app-types.ts'
import type { makeToJson } from './guest-json.ts'
import type { CallHost, ServiceName } from './host.ts'

/** Gives the way to ask the host for a service. */
export function makeAsk(host: CallHost) {
  const { parse, stringify } = JSON
  return (service: ServiceName, values: unknown[], bytes?: ArrayBuffer) => {
    const answer = host(service, stringify(values), bytes)
    return typeof answer === 'string' ? parse(answer) : new Uint8Array(answer)
  }
}

type Ask = ReturnType<typeof makeAsk>

/** Gives the sandbox `TextDecoder`, `TextEncoder`, `URL` and `console`. */
export function installGlobals(ask: Ask): void {
  const { parse, stringify } = JSON

  class TextDecoder {
    readonly encoding: string
    readonly fatal: boolean
    readonly ignoreBOM: boolean
    constructor(label = 'utf-8', { fatal = false, ignoreBOM = false } = {}) {
      this.encoding = ask('encoding', [label])
      this.fatal = fatal
      this.ignoreBOM = ignoreBOM
    }
    decode(input: ArrayBuffer | ArrayBufferView<ArrayBuffer> = new ArrayBuffer(0), { stream = false } = {}): string {
      if (stream) throw new TypeError('TextDecoder cannot stream here: decode the whole body at once')
      const bytes = ArrayBuffer.isView(input)
        ? input.buffer.slice(input.byteOffset, input.byteOffset + input.byteLength)
        : input
      return ask('decode', [this.encoding, this.fatal, this.ignoreBOM], bytes)
    }
  }

  class TextEncoder {
    readonly encoding = 'utf-8'
    encode(text = ''): Uint8Array {
      return ask('encode', [String(text)])
    }
  }

  class URL {
    #parts: Record<string, string>
    constructor(text: unknown, base?: unknown) {
      this.#parts = ask('parseUrl', [String(text), base === undefined ? null : String(base)])
    }
    static {
      for (const part of Object.keys(new URL('gemini://capsule.example/').#parts)) {
        Object.defineProperty(URL.prototype, part, {
          get(this: URL) {
            return this.#parts[part]
          },
          set(this: URL, value: unknown) {
            this.#parts = ask('changeUrl', [this.#parts.href, part, String(value)])
          },
        })
      }
    }
    static parse(text: unknown, base?: unknown): URL | null {
      try {
        return new URL(text, base)
      } catch {
        return null
      }
    }
    static canParse(text: unknown, base?: unknown): boolean {
      return URL.parse(text, base) !== null
    }
    get searchParams() {
      const pairs: [string, string][] = ask('parseQuery', [this.#parts.search])
      const getAll = (name: string) => pairs.filter(([key]) => key === name).map(([, value]) => value)
      return {
        getAll,
        get: (name: string) => getAll(name)[0] ?? null,
        has: (name: string) => getAll(name).length > 0,
        keys: () => pairs.map(([key]) => key).values(),
        values: () => pairs.map(([, value]) => value).values(),
        entries: () => pairs.values(),
        [Symbol.iterator]: () => pairs.values(),
      }
    }
    toString() {
      return this.#parts.href
    }
    toJSON() {
      return this.#parts.href
    }
  }

  const simplified = (value: unknown): unknown => {
    if (value instanceof Uint8Array) return `Uint8Array(${value.length})`
    if (value instanceof Error) return String(value)
    if (value instanceof Map || value instanceof Set) return [...value]
    return typeof value === 'number' && !Number.isFinite(value) ? String(value) : value
  }
  const printable = (value: unknown): unknown => {
    try {
      return parse(stringify(value, (_, inner) => simplified(inner)))
    } catch {
      return String(value)
    }
  }
  const log = (...values: unknown[]): void => void ask('print', [values.map(printable)])

  const console = { log, info: log, warn: log, error: log, debug: log }
  Object.assign(globalThis, { TextDecoder, TextEncoder, URL, console })
}

/** Calls an app's hooks for the host, which sends and gets only JSON text and bytes. */
export function makeDriver(ask: Ask, toJson: ReturnType<typeof makeToJson>) {
  const { parse, stringify } = JSON
  let app: App
  let document: Document

  function* readResults(): Generator<PageResult> {
    for (let chunk = 0, index = 0; ; ) {
      const line = ask('readResult', [chunk, index++])
      if (line === null) {
        if (index === 1) return
        chunk++
        index = 0
      } else {
        const { base64, ...fields } = line
        yield base64 === undefined ? fields : { ...fields, result: ask('fromBase64', [base64]) }
      }
    }
  }

  return {
    /** Gives the names of the hooks that the app has. */
    load(module: App): string {
      app = module
      const hooks = (['initialize', 'parseLinks', 'processDocument', 'finish'] as const).filter((hook) => hook in app)
      if (hooks.length === 0 && 'default' in app) throw new TypeError('export the hooks by name, not as a default')
      return stringify(hooks)
    },
    async initialize(data: ArrayBuffer): Promise<void> {
      await app.initialize?.(new Uint8Array(data))
    },
    open(fields: string, body: ArrayBuffer): void {
      document = { ...parse(fields), body: new Uint8Array(body) }
    },
    async parseLinks(defaultLinks: string): Promise<string> {
      const links = (await app.parseLinks?.(document, parse(defaultLinks))) ?? []
      if (!Array.isArray(links)) throw new TypeError('parseLinks must return an array of strings')
      return stringify(links)
    },
    async processDocument(): Promise<string | ArrayBuffer | undefined> {
      const result = await app.processDocument?.(document)
      return result instanceof Uint8Array ? result.slice().buffer : toJson(result, 'result')
    },
    async finish(): Promise<string> {
      const results = { [Symbol.iterator]: readResults }
      // Otherwise `results.length` would quietly be undefined.
      for (const name of Object.getOwnPropertyNames(Array.prototype).filter((each) => !(each in results))) {
        Object.defineProperty(results, name, {
          get() {
            throw new TypeError(`results has no ${name}, as it is no array: loop over it, or use [...results]`)
          },
        })
      }
      return toJson(await app.finish?.(results), 'summary') ?? 'null'
    },
  }
}
