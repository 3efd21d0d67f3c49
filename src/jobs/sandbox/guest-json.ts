// This function runs inside the sandbox, which gets its source text. It can use nothing else from this process.

/** Gives a `JSON.stringify` that drops nothing: a value gets its one obvious JSON form, or an error names its place. */
export function makeToJson() {
  const { stringify } = JSON

  return function toJson(root: unknown, rootName: string): string | undefined {
    /** The objects being written, the outermost first. `given` is the app's, and `written` what stands for it. */
    const open: { key: string; given: object; written: object }[] = []

    function refuse(key: string, what: string): never {
      const keys = [...open.map((each) => each.key), key].slice(1)
      const path = keys.map((each) => {
        if (/^\d+$/.test(each)) return `[${each}]`
        return /^[\w$]+$/.test(each) ? `.${each}` : `[${stringify(each)}]`
      })
      throw new TypeError(`${rootName}${path.join('')} is ${what}, which JSON cannot hold`)
    }

    function fromMap(key: string, map: Map<unknown, unknown>): object {
      const fields: Record<string, unknown> = Object.create(null)
      for (const [name, value] of map) {
        if (Object(name) === name || typeof name === 'symbol') refuse(key, `a Map with a key of type ${typeof name}`)
        if (String(name) in fields) refuse(key, `a Map with two keys that read "${name}"`)
        fields[String(name)] = value
      }
      return fields
    }

    function fromObject(key: string, value: object): object {
      if (Array.isArray(value)) return value
      if (value instanceof Map) return fromMap(key, value)
      if (value instanceof ArrayBuffer) return [...new Uint8Array(value)]
      if (value instanceof Error) refuse(key, 'an Error')
      if (!ArrayBuffer.isView(value) && Object.keys(value).length > 0) return value
      if (isIterable(value)) return [...value]
      const kind = Object.prototype.toString.call(value).slice('[object '.length, -1)
      return kind === 'Object' ? value : refuse(key, `a ${kind}`)
    }

    function isIterable(value: object): value is Iterable<unknown> {
      return Symbol.iterator in value
    }

    return stringify(root, function (this: Record<string, unknown>, key, found: unknown) {
      if (typeof found === 'string' || Number.isFinite(found)) return found
      while (open.length > 0 && open.at(-1)?.written !== this) open.pop()
      const isBoxed = found instanceof Number || found instanceof String || found instanceof Boolean
      const value = isBoxed ? found.valueOf() : found
      switch (typeof value) {
        case 'number':
          return Number.isFinite(value) ? value : refuse(key, String(value))
        case 'bigint':
          return Number.isSafeInteger(Number(value)) ? Number(value) : refuse(key, 'a BigInt of over 53 bits')
        case 'function':
        case 'symbol':
          return refuse(key, `a ${typeof value}`)
        case 'object': {
          if (value === null) return this[key] instanceof Date ? refuse(key, 'an invalid Date') : null
          if (open.some(({ given }) => given === value)) refuse(key, 'a circular reference')
          const written = fromObject(key, value)
          open.push({ key, given: value, written })
          return written
        }
        default:
          return value
      }
    })
  }
}
