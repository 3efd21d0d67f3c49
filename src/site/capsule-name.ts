import { unicodeHost } from '../gemini/host.ts'

/** A capsule as people write it, then `path`. Punycode stands beside an international name, which can mimic another. */
export function readableName(capsule: string, path = ''): string {
  const written = capsule.replace(/^[^:]+/, unicodeHost)
  return written === capsule ? capsule + path : `${written}${path} (${capsule})`
}
